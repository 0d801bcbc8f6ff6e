"""A comparison as plain text."""

from tracker.analysis.comparison_model import Comparison
from tracker.display import one_line
from tracker.reports.columns import aligned
from tracker.reports.sections import Section, headline, remarks, sections, sides, title


def render_text(comparison: Comparison) -> str:
    opening = [f"{title(comparison)}: {headline(comparison)}", *remarks(comparison), sides(comparison)]
    blocks = ["\n".join(map(one_line, opening)), *map(render_section, sections(comparison))]
    return "\n\n".join(blocks) + "\n"


def render_section(section: Section) -> str:
    if section.folded:
        return f"{section.title} (--json lists every row)"
    rows = [[one_line(cell) for cell in row] for row in (section.header, *section.rows)]
    lines = [f"  {line}" for line in aligned(rows, section.numbers)]
    more = section.omitted and f"  and {section.omitted:,} more"
    return "\n".join(line for line in (section.title, *lines, more) if line)
