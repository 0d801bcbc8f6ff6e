"""Tells the format from the content, and gives what there is to store."""

import codecs
from collections.abc import Callable, Iterator
from typing import NamedTuple

from tracker.document import Run
from tracker.errors import InputError, refusing_invalid
from tracker.importers.benchmarks import benchmark_delimiter, read_benchmarks
from tracker.importers.documents import is_document, read_documents
from tracker.importers.labels import Labels
from tracker.importers.logs import LOG_MARK, is_trace, read_compiles
from tracker.importers.processes import Processes
from tracker.importers.source import Source
from tracker.triage import Triage

Note = Callable[[str], None]


class NothingToImportError(InputError):
    """Holds no compile and no result. Within a directory, such a file is passed over."""


class Item(NamedTuple):
    content: Run | Triage
    derived: bool = False  # its id comes from its content


def read_source(source: Source, labels: Labels, name: str | None, note: Note) -> Iterator[Item]:
    """`name` is the default workload. `note` hears of whatever is left out."""
    with refusing_invalid():
        if is_document(source.head):
            yield from map(Item, read_documents(source, labels))
        elif delimiter := _delimiter(source.head):
            yield Item(read_benchmarks(source, delimiter, labels, name, note), derived=True)
        else:
            processes = Processes()
            read_compiles(source, processes, note)
            yield from items_of(processes, source.head, labels, name, note)


def items_of(processes: Processes, head: bytes, labels: Labels, name: str | None, note: Note) -> list[Item]:
    if not processes.compile_count:
        raise NothingToImportError(_why_nothing(head))
    with refusing_invalid():
        return [Item(run, derived=True) for run in processes.runs(labels, name, note)]


def _delimiter(head: bytes) -> str | None:
    return None if is_trace(head) or LOG_MARK in head else benchmark_delimiter(head)


def _why_nothing(head: bytes) -> str:
    if not head.strip():
        return "it is empty"
    if is_trace(head):
        return "this trace holds no compile: nothing was compiled, or its torch is older than 2.4"
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "it is UTF-16 text; save it as UTF-8"
    if b"\0" in head[:1024]:
        return "it is not UTF-8 text, gzipped or plain; unpack an archive, or save a spreadsheet as CSV"
    if b'"started_at"' in head:
        return "a run document must begin with {, and here other text stands before it"
    if head.startswith(b"run,started_at,"):
        return "this is the CSV of `ctrack export`; only its default format, jsonl, can be imported"
    return (
        "no compile found: it holds no whole CompilationMetrics(...) record, and is no TORCH_TRACE file,"
        " run document, or benchmark CSV (with the columns dev, name and batch_size)"
    )
