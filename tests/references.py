"""The reference pages, made from the commands and the settings themselves. `make docs` writes them."""

import json
import re
from pathlib import Path

from pydantic_core import to_jsonable_python
from typer.main import get_command

from tracker.cli.main import app
from tracker.thresholds import Threshold
from tracker.worker.notifier import NotificationSettings
from tracker.worker.settings import EnvironmentSettings, Schedule, WorkerSettings

DOCS = Path(__file__).parents[1] / "docs"
NOTICE = "<!-- Written by `make docs`. Edit the source, and not this page. -->"
SECTIONS = {
    "[[thresholds]]": Threshold,
    "[worker]": WorkerSettings,
    "[environments.NAME]": EnvironmentSettings,
    "[[schedules]]": Schedule,
    "[notifications]": NotificationSettings,
}
VARIABLES = {
    "CTRACK_DB": "The default of `--db`",
    "CTRACK_SERVER": "The default of `--server`. It outranks `CTRACK_DB`, but not `--db`",
    "CTRACK_TOKEN": "The token that is sent to the server",
    "CTRACK_QUEUE": "The default of `--queue`",
    "CTRACK_NOTIFY": "Apprise URLs, separated by spaces",
    "CTRACK_LOCK": "The file through which measurements on one machine wait for each other",
}


def commands_page():
    statuses = [
        ("0", "Fine"),
        ("1", "A regression (`compare`, `ab`), or a sample that is not `ok` (`run`)"),
        ("2", "Bad usage or input"),
        ("3", "Could not measure, store or judge"),
    ]
    blocks = ["# Commands", NOTICE, table(("Exit status", "Meaning"), statuses)]
    for name, command in commands("ctrack", get_command(app)):
        arguments = [p for p in command.params if p.param_type_name == "argument"]
        options = [p for p in command.params if p.param_type_name == "option" and not p.hidden]
        blocks += [f"## {name}", " ".join(command.help.split())]
        rows = [(f"`{(p.metavar or p.name).upper()}`", "", p.help or "") for p in arguments]
        rows += [(f"`{spelling(p)}`", f"`{p.default}`" if p.default else "", p.help or "") for p in options]
        if rows:
            blocks.append(table(("Argument or option", "Default", "Meaning"), rows))
    return "\n\n".join(blocks) + "\n"


def settings_page():
    blocks = [
        "# Settings",
        NOTICE,
        "`ctrack.toml` is read from the working directory, or from `--config FILE`."
        " [examples/ctrack.toml](../examples/ctrack.toml) is a whole one.",
    ]
    for heading, model in SECTIONS.items():
        rows = [
            (f"`{name}`", default_of(field), field.description) for name, field in model.model_fields.items()
        ]
        blocks += [f"## `{heading}`", table(("Key", "Default", "Meaning"), rows)]
    variables = [(f"`{name}`", meaning) for name, meaning in VARIABLES.items()]
    return (
        "\n\n".join([*blocks, "## Environment variables", table(("Variable", "Meaning"), variables)]) + "\n"
    )


PAGES = {DOCS / "commands.md": commands_page, DOCS / "settings.md": settings_page}


def commands(name, command):
    if not hasattr(command, "commands"):
        yield name, command
    for child, subcommand in sorted(getattr(command, "commands", {}).items()):
        yield from commands(f"{name} {child}", subcommand)


def spelling(option):
    choices = re.findall(r"'([\w-]+)'[],]", str(option.type_descriptor.annotation))
    value = "" if option.is_flag else option.metavar or "|".join(choices) or "VALUE"
    return f"{', '.join(option.opts)} {value}".strip()


def default_of(field):
    if field.is_required():
        return "required"
    return "" if field.default in (None, [], [{}]) else f"`{json.dumps(to_jsonable_python(field.default))}`"


def table(header, rows):
    lines = [" | ".join(cell.replace("|", r"\|") for cell in row) for row in (header, *rows)]
    return "\n".join([f"| {lines[0]} |", "|" + "---|" * len(header), *(f"| {line} |" for line in lines[1:])])


if __name__ == "__main__":
    for path, page in PAGES.items():
        path.write_text(page())
