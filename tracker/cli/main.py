"""The entry point: gathers the commands, and turns errors into a message and an exit status."""

import gc
import importlib
import pkgutil
import sys
import traceback

import typer

from tracker.cli import commands
from tracker.errors import TrackerError

app = typer.Typer(
    name="ctrack",
    help="Tells whether torch.compile got slower, since when, and why.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for module in pkgutil.iter_modules(commands.__path__):
    app.add_typer(importlib.import_module(f"{commands.__name__}.{module.name}").app)


def main() -> None:
    # Modules and documents hold no garbage, and would be searched for it again and again until exit.
    gc.set_threshold(50_000)
    try:
        app()
    except TrackerError as error:
        print(f"ctrack: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
    except Exception:
        # Python's own status for a crash is 1, which a CI job would take for a regression.
        traceback.print_exc()
        sys.exit(TrackerError.exit_status)
    finally:
        gc.freeze()
