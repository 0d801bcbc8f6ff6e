"""Turns the paths on a command line into inputs: a file each, or the traces of one directory together."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from tracker.errors import InputError
from tracker.importers.labels import Labels
from tracker.importers.logs import is_trace, read_compiles
from tracker.importers.processes import Processes
from tracker.importers.reading import Item, Note, items_of, read_source
from tracker.importers.source import Source

STANDARD_INPUT = Path("-")
# The rest of such a name is random, so the directory names the workload.
_TRACE_FILE = "dedicated_log_torch_trace_"
_SUFFIXES = re.compile(r"(\.(log|txt|out|err|csv|tsv|jsonl?|trace))?(\.gz)?$", re.IGNORECASE)


@dataclass
class Input:
    path: Path
    traces: list[Path] | None = None  # in the directory at `path`

    def __str__(self) -> str:
        return "standard input" if self.path == STANDARD_INPUT else str(self.path)

    def read(self, labels: Labels, note: Note) -> Iterator[Item]:
        if self.traces is None:
            with _opened(self.path) as source:
                is_pipe = self.path == STANDARD_INPUT or not self.path.is_file()
                name = None if is_pipe else _SUFFIXES.sub("", self.path.name, count=1)
                yield from read_source(source, labels, name, note)
            return
        processes, head = Processes(), b""
        for path in self.traces:
            try:
                with _opened(path) as source:
                    read_compiles(source, processes, partial(_note_about, path, note))
                    head = source.head or head
            except InputError as error:
                raise type(error)(f"{path.name}: {error}") from None
        yield from items_of(processes, head, labels, self.path.resolve().name, note)


def inputs_of(paths: list[Path]) -> list[tuple[Path, list[Input]]]:
    """For each path, what it stands for. Trace files that a shell listed one by one go together again."""
    groups: dict[Path, list[Input]] = {}
    for path in paths:
        if path != STANDARD_INPUT and not path.exists():
            raise InputError(f"{path}: no such file or directory")
        if path != STANDARD_INPUT and path.is_dir():
            groups[path] = list(_in_directory(path))
        elif not path.name.startswith(_TRACE_FILE):
            groups[path] = [Input(path)]
        elif path.parent not in paths:
            traces = groups.setdefault(path.parent, [Input(path.parent, [])])[0].traces
            if traces is not None and path not in traces:
                traces.append(path)
    return list(groups.items())


def _in_directory(directory: Path) -> Iterator[Input]:
    try:
        entries = sorted(path for path in directory.iterdir() if not path.name.startswith("."))
    except OSError as error:
        raise InputError(f"{directory}: {error.strerror}") from None
    files = [path for path in entries if path.is_file()]
    if traces := [path for path in files if _is_trace_file(path)]:
        yield Input(directory, traces)
    yield from (Input(path) for path in sorted(set(files) - set(traces)))
    for path in entries:
        if path.is_dir() and not path.is_symlink():
            yield from _in_directory(path)


def _is_trace_file(path: Path) -> bool:
    try:
        with _opened(path) as source:
            return is_trace(source.head)
    except InputError:
        return False  # reading it by itself will say why


@contextmanager
def _opened(path: Path) -> Iterator[Source]:
    try:
        with nullcontext(sys.stdin.buffer) if path == STANDARD_INPUT else path.open("rb") as file:
            yield Source(file.read)
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}") from None


def _note_about(path: Path, note: Note, text: str) -> None:
    note(f"{path.name}: {text}")
