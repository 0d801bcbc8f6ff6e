"""A comparison as GitHub-flavoured Markdown, for a pull request or a job summary."""

import html
import re

from tracker.analysis.comparison_model import Comparison
from tracker.display import one_line
from tracker.reports.sections import Section, headline, remarks, sections, sides, title

# An underscore inside a word is no emphasis.
_MARKUP = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|^[-+#]+(?= )")
# GitHub makes mentions and links of these even when they are escaped; an invisible joiner stops it.
_LINKED = re.compile(r"@|#(?=\d)|:(?=//)|www(?=\.)")
_SAFE_AS_CODE = re.compile(r"[^`|\\<>]+")


def render_markdown(comparison: Comparison) -> str:
    blocks = [f"## Compile time: {title(comparison).lower()}", escape(headline(comparison))]
    blocks += [f"> {escape(remark)}" for remark in remarks(comparison)]
    blocks.append(escape(sides(comparison)))
    blocks += [_section(section) for section in sections(comparison)]
    return "\n\n".join(blocks) + "\n"


def escape(text: str) -> str:
    """On one line, and with no effect but to be read."""
    text = _MARKUP.sub(r"\\\g<0>", html.escape(one_line(text), quote=False))
    return _LINKED.sub("\\g<0>\N{WORD JOINER}", text)


def _section(section: Section) -> str:
    rule = ["--:" if column in section.numbers else "---" for column in range(len(section.header))]
    rows = [
        [_code(cell) if column in section.code else escape(cell) for column, cell in enumerate(row)]
        for row in section.rows
    ]
    table = "\n".join(f"| {' | '.join(cells)} |" for cells in (section.header, rule, *rows))
    if section.omitted:
        table += f"\n\nAnd {section.omitted:,} more."
    if section.folded:
        return f"<details><summary>{section.title}</summary>\n\n{table}\n\n</details>"
    return f"### {section.title}\n\n{table}" if section.title else table


def _code(text: str) -> str:
    return f"`{one_line(text)}`" if _SAFE_AS_CODE.fullmatch(text.strip()) else escape(text)
