"""A comparison as plain text. A row stays on one line, so that names can be copied and searched for."""

from rich.cells import cell_len

from tracker.analysis.comparison_model import Comparison
from tracker.reports.sections import Section, headline, one_line, remarks, sections, sides, title


def render_text(comparison: Comparison) -> str:
    opening = [f"{title(comparison)}: {headline(comparison)}", *remarks(comparison), sides(comparison)]
    blocks = ["\n".join(map(one_line, opening)), *map(render_section, sections(comparison))]
    return "\n\n".join(blocks) + "\n"


def render_section(section: Section) -> str:
    if section.folded:
        return f"{section.title} (--json lists every row)"
    rows = [[one_line(cell) for cell in row] for row in (section.header, *section.rows)]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

    def padded(column: int, cell: str) -> str:
        padding = " " * (widths[column] - cell_len(cell))
        return padding + cell if column in section.numbers else cell + padding

    lines = [("  " + "  ".join(padded(*cell) for cell in enumerate(row))).rstrip() for row in rows]
    more = section.omitted and f"  and {section.omitted:,} more"
    return "\n".join(line for line in (section.title, *lines, more) if line)
