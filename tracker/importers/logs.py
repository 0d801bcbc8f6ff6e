"""Finds torch's compile records in a log or a TORCH_TRACE file."""

import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import orjson
from pydantic import ValidationError

from tracker.errors import InputError, describe_faults
from tracker.importers.prefixes import Origin, origin_of
from tracker.importers.processes import Processes
from tracker.importers.reprs import parse_fields
from tracker.importers.source import MIB, Line, Source
from tracker.weight import Weight

MAX_DAMAGED_RECORDS = 1_000
LOG_MARK = b"CompilationMetrics"
TRACE_MARK = b"compilation_metrics"

_TRACE_START = re.compile(rb'\s*+V[0-9]{4} [0-9:.]++ ++[0-9]++ [^\n\]]++\] \{"')
_TRACE_RECORD = re.compile(rb'\] (\{(?:"\w++": \w++, )*+"((bwd_)?compilation_metrics(_runtime)?)": )')
_TRACE_RECORD_NAME = re.compile(rb'"(bwd_)?compilation_metrics(_runtime)?":\s*+\{')
_TORCH_COMMIT = re.compile(rb'"name": "torch_version".{0,300}?\t"commit": "([0-9a-f]{7,64})"', re.DOTALL)
_LOG_RECORD = re.compile(r"(Bwd)?CompilationMetrics\((?=\w++=|\w*+\s*+$)")
_COLOUR = re.compile(rb"\x1b\[[0-9;]*+[A-Za-z]")
_LONGEST_PREFIX = 2_000


class _Found(NamedTuple):
    record: dict[str, Any]
    origin: Origin
    stream: str


def is_trace(head: bytes) -> bool:
    return bool(_TRACE_START.match(_as_written(head)))


def read_compiles(source: Source, processes: Processes, note: Callable[[str], None]) -> None:
    """Takes every whole record, and notes the lines that it left out."""
    trace = is_trace(source.head)
    commit = _TORCH_COMMIT.search(_as_written(source.head)) if trace else None
    processes.begin_file({"torch_commit": commit[1].decode()} if commit else {})
    damaged: list[int] = []
    for line in source.lines_holding([TRACE_MARK] if trace else [TRACE_MARK, LOG_MARK]):
        whole = False
        # A trace's payloads begin with a tab, and repeat the records' fields.
        for found in () if trace and line.text.startswith(b"\t") else _records(line, trace):
            whole = found is not None
            if found is None:
                damaged.append(line.number)
                if len(damaged) > MAX_DAMAGED_RECORDS:
                    raise InputError(f"over {MAX_DAMAGED_RECORDS:,} records are not whole: {_lines(damaged)}")
                continue
            try:
                processes.add(*found)
            except ValidationError as error:
                raise InputError(f"line {line.number}: {describe_faults(error.errors())}") from None
            except ValueError as error:
                raise InputError(f"line {line.number}: {error}") from None
        if line.ended:
            continue
        if source.cut_off or damaged[-1:] == [line.number]:
            damaged = [number for number in damaged if number != line.number]
            note(f"it is cut off in line {line.number}; that line's incomplete part is left out")
        elif not whole and not line.text.rstrip().endswith(b"}"):
            note(f"line {line.number} has no end, so it may be cut off; that line is left out")
    if damaged:
        note(f"left out {len(damaged):,} incomplete or damaged record(s), in {_lines(damaged)}")


def _records(line: Line, trace: bool) -> Iterator[_Found | None]:
    """None stands for a record that is not whole."""
    text = _as_written(line.text)
    if found := _TRACE_RECORD.search(text, 0, _LONGEST_PREFIX):
        yield _trace_record(text, found)
    elif _TRACE_RECORD_NAME.search(text):
        yield None
    elif not trace:
        yield from _log_records(text.decode(errors="replace"))


def _as_written(text: bytes) -> bytes:
    """Without a terminal's colours, or the no-break spaces of a log that was copied from a web page."""
    text = text.replace("\N{NO-BREAK SPACE}".encode(), b" ")
    return _COLOUR.sub(b"", text) if b"\x1b" in text else text


def _trace_record(line: bytes, found: re.Match[bytes]) -> _Found | None:
    text = line[found.start(1) :].rstrip()
    if len(text) > MIB:
        Weight().add(text)
    try:
        event = orjson.loads(text)
    except orjson.JSONDecodeError:
        return None
    record = event[found[2].decode()]
    if not isinstance(record, dict):
        return None
    # Before 2.6, only the event's name tells the direction.
    if found[3]:
        record["is_forward"] = False
    if found[4]:
        record["is_runtime"] = True
    origin = origin_of(line[: found.start(1)].decode(errors="replace"))
    if isinstance(event.get("rank"), int):
        origin = origin._replace(rank=event["rank"])
    return _Found(record, origin, "trace")


def _log_records(line: str) -> Iterator[_Found | None]:
    """A line holds several if a list of them was printed, or if two processes wrote at once."""
    origin, position = Origin(), 0
    while found := _LOG_RECORD.search(line, position):
        if (own := origin_of(line[position : found.start()])) != Origin():
            origin = own
        parsed = parse_fields(line, found.end())
        if parsed is None:
            position = found.end()
            yield None
            continue
        record, position = parsed
        if found[1]:
            record["is_forward"] = False
        yield _Found(record, origin, "log")


def _lines(numbers: list[int], most: int = 5) -> str:
    return "line " + ", ".join(map(str, numbers[:most])) + (" and later" if len(numbers) > most else "")
