"""Imports each path in turn, and says what came of it."""

import shlex
import sys
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

from tracker.backend import Backend, open_backend
from tracker.cli.notices import run_summary, say
from tracker.delivery import unsent
from tracker.display import counted, printable
from tracker.document import Run
from tracker.errors import InputError, TrackerError
from tracker.importers.labels import Labels
from tracker.importers.packing import json_pieces
from tracker.importers.paths import STANDARD_INPUT, Input, inputs_of
from tracker.importers.reading import Item, NothingToImportError
from tracker.importers.storing import store
from tracker.measure.labels import default_track
from tracker.redaction import without_credentials


def import_paths(paths: list[Path], labels: Labels, json: bool, db: str | None, server: str | None) -> bool:
    """A bad file stores nothing and does not stop the others. False if there was one."""
    with ExitStack() as stack:
        importer = _Importer(stack, labels.with_default_track(default_track(None)), json, db, server)
        return all([importer.take_all(path, inputs) for path, inputs in inputs_of(paths)])  # noqa: C419


class _Importer:
    def __init__(
        self, stack: ExitStack, labels: Labels, json: bool, db: str | None, server: str | None
    ) -> None:
        self._stack = stack
        self._labels = labels
        self._json = json
        self._destination = (db, server)

    @cached_property
    def _backend(self) -> Backend:
        """Opened late, so that bad input leaves no empty database behind."""
        return self._stack.enter_context(open_backend(*self._destination))

    def take_all(self, path: Path, inputs: list[Input]) -> bool:
        taken = refused = 0
        passed_over = []
        for given in inputs:
            try:
                self._take(given)
                taken += 1
            except NothingToImportError as error:
                passed_over.append(f"{given}: {error}")
            except InputError as error:
                say(f"{given}: {error}")
                refused += 1
        if passed_over and taken:
            say(f"{path}: passed over {counted(len(passed_over), 'file')} with no compile or result")
        elif not refused and not taken:
            for reason in passed_over[:5] or [f"{path}: the directory holds no file"]:
                say(reason)
        return bool(taken) and not refused

    def _take(self, given: Input) -> None:
        triage_count = 0
        for item in given.read(self._labels, lambda text: say(f"{given}: {text}")):
            created = self._store(item, given)
            if not isinstance(item.content, Run):
                triage_count += 1
            elif self._json:
                sys.stdout.buffer.writelines(json_pieces(item.content))
            else:
                outcome = "Stored" if created else "Already stored:"
                print(printable(f"{outcome} run {item.content.id}: {run_summary(item.content)}"))
        if triage_count and not self._json:
            print(f"Restored the triage of {counted(triage_count, 'alert')}.")

    def _store(self, item: Item, given: Input) -> bool:
        try:
            return store(self._backend, item)
        except InputError:
            raise
        except TrackerError as error:
            if isinstance(item.content, Run) and (item.derived or given.path == STANDARD_INPUT):
                raise unsent(item.content, error, *self._destination) from error
            raise TrackerError(f"{error}\nNothing is lost. Send it later with: {_same_command()}") from error


def _same_command() -> str:
    return shlex.join(["ctrack", *map(without_credentials, sys.argv[1:])])
