"""The options and the ending that `compare` and `ab` share."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, NoReturn

import typer

from tracker.errors import InputError, NotFoundError

if TYPE_CHECKING:
    from tracker.analysis.comparison_model import Comparison
    from tracker.document import Run

FormatName = Literal["text", "markdown", "junit"]
Format = Annotated[FormatName, typer.Option("--format", help="For a terminal, a pull request or a CI page.")]
Accept = Annotated[bool, typer.Option("--accept", help="Report a regression, and exit 0.")]
AllowMissingBase = Annotated[
    bool, typer.Option("--allow-missing-base", help="Exit 0 when the base has nothing to compare with.")
]
_COLOURS = {"regression": "red", "warning": "yellow", "inconclusive": "yellow", "improvement": "green"}


def check_format(form: FormatName, as_json: bool) -> None:
    if as_json and form != "text":
        raise InputError("give --json or --format, not both")


def conclude(
    comparison: Comparison, form: FormatName, as_json: bool, accept: bool, allow_missing_base: bool
) -> NoReturn:
    from tracker.reports.junit import render_junit
    from tracker.reports.markdown import render_markdown
    from tracker.reports.text import render_text

    comparison = comparison.accept() if accept else comparison
    if as_json:
        typer.echo(comparison.model_dump_json())
    elif form == "junit":
        typer.echo(render_junit(comparison, allow_missing_base), nl=False)
    elif form == "markdown":
        typer.echo(render_markdown(comparison), nl=False)
    else:
        verdict, colon, rest = render_text(comparison).partition(":")
        typer.echo(typer.style(verdict, _COLOURS.get(comparison.verdict), bold=True) + colon + rest, nl=False)
    status = comparison.exit_status(allow_missing_base)
    if status > 1:
        typer.echo("ctrack: nothing could be compared", err=True)
    raise typer.Exit(status)


def read_named(name: str) -> Run | str:
    """The document if the name is a file's, otherwise the name."""
    from tracker.document import parse_run

    path = Path(name)
    try:
        if path.exists() and not path.is_dir():
            return parse_run(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"{name[:200]}: {error.strerror}") from None
    except (InputError, UnicodeError) as error:
        raise InputError(f"{name}: not a run document: {error}") from None
    if path.suffix in (".json", ".jsonl"):
        raise NotFoundError(f"{name}: no such file")
    return name
