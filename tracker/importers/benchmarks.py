"""The CSV files of PyTorch's benchmarks/dynamo and of its pr_time_benchmarks."""

import hashlib
import re
from collections.abc import Callable, Iterator
from itertools import dropwhile, zip_longest
from typing import Any, NamedTuple

import orjson

from tracker.document import Result, Run, Status
from tracker.errors import InputError, refusing_invalid
from tracker.importers.labels import Labels, derived_run
from tracker.importers.source import Source
from tracker.importers.tables import Cell, Row, delimiter_of, read_numbers, read_rows
from tracker.metrics import METRICS

_LABEL_COLUMNS = ("dev", "name", "tag", "accuracy")
_NO_VALUE = ("", "n/a", "na", "none", "null", "-")
_MEANT_AS_NUMBER = re.compile(r"[-+.,]*[0-9]|-?(nan|inf)$", re.IGNORECASE)
_TIMER_COLUMN = re.compile(r"_compile\b|outputgraph\.")
# By the accuracy column. Any other word there is an error.
_STATUSES: dict[str, Status] = {
    "": "ok",
    "pass": "ok",
    "pass_due_to_skip": "ok",
    "fail_accuracy": "mismatch",
    "oom": "oom",
    "timeout": "timeout",
}
# PyTorch's CI measures the same models in each of these set-ups, and says which in the file's name alone.
_SET_UP = re.compile(
    r"(?P<backend>.+)_(?:huggingface|timm_models|torchbench)_(?P<dtype>amp|b?float[0-9]+)"
    r"_(?P<phase>training|inference)_"
)


class _Entry(NamedTuple):
    line: int
    labels: dict[str, str]
    cells: list[Cell]


def benchmark_delimiter(head: bytes) -> str | None:
    """None if it is neither kind of file."""
    return delimiter_of(head, _begins_table)


def read_benchmarks(
    source: Source, delimiter: str, labels: Labels, name: str | None, note: Callable[[str], None]
) -> Run:
    rows, ended = read_rows(source, delimiter)
    rows = list(dropwhile(lambda row: not _begins_table(row.cells), rows))
    if not any(row.cells[0] for row in rows):
        rows = [Row(line, cells[1:]) for line, cells in rows]
    if not ended and len(rows) > 1 and len(rows[-1].cells) < len(rows[0].cells):
        note(f"it is cut off in line {rows.pop().line}; that incomplete row is left out")
    elif not ended:
        note("its last line has no end; if the file was cut off, its last value may be too")
    has_header = bool(rows) and _is_header(rows[0].cells)
    entries = list(_model_entries(rows) if has_header else map(_count_entry, rows))
    if not entries:
        raise InputError("it has a header and no rows")
    if labels.workload:
        note("its rows name their own workloads, so --workload is not used")
    entries = _without_remarks(entries, note) if has_header else entries
    numbers = read_numbers([cell for entry in entries for cell in entry.cells], delimiter)
    set_up = found.groupdict() if (found := _SET_UP.match(name or "")) else {}
    case = ({"backend": set_up.pop("backend")} if set_up else {}) | labels.of_case() | {"params": set_up}
    results = _pooled([_result(entry, numbers, case) for entry in entries])
    values = [[(sample.status, sample.metrics) for sample in result.samples] for result in results]
    content = hashlib.sha256(orjson.dumps(values, option=orjson.OPT_SORT_KEYS)).digest()
    return derived_run(labels, results, content, None, {})


def _begins_table(cells: list[str]) -> bool:
    _, metric, value = [*filter(None, cells), "", "", ""][:3]
    return (metric.lower().endswith("instruction_count") and value[:1].isdigit()) or _is_header(cells)


def _is_header(cells: list[str]) -> bool:
    columns = set(map(_column_name, cells))
    return "name" in columns and bool(columns & {"dev", "batch_size", "accuracy", "compilation_latency"})


def _column_name(cell: str) -> str:
    return "_".join(cell.lower().split())


def _model_entries(rows: list[Row]) -> Iterator[_Entry]:
    columns: list[str] = []
    for line, cells in rows:
        if _is_header(cells):  # again, if files were joined
            columns = _columns(line, cells)
            continue
        if any(text and not column for column, text in zip_longest(columns, cells)) and columns[0]:
            raise InputError(f"line {line} has a value under no column of the header")
        row = {column: text for column, text in zip(columns, cells, strict=False) if column}
        labels = {column: text for column in _LABEL_COLUMNS if (text := row.pop(column, ""))}
        values = [Cell(line, column, text) for column, text in row.items() if text.lower() not in _NO_VALUE]
        yield _Entry(line, labels, values)


def _columns(line: int, cells: list[str]) -> list[str]:
    columns = list(map(_column_name, cells))
    if any(map(_TIMER_COLUMN.match, columns)):
        raise InputError(
            "this is a *_compilation_metrics.csv, whose writer puts values under the wrong columns;"
            " import its sibling, the file of the same name without _compilation_metrics"
        )
    named = [column for column in columns if column]
    if len(set(named)) < len(named):
        raise InputError(f"line {line} names a column twice")
    return columns


def _without_remarks(entries: list[_Entry], note: Callable[[str], None]) -> list[_Entry]:
    """A column that someone added, and that holds no number at all."""
    cells = [cell for entry in entries for cell in entry.cells]
    numeric = {cell.column for cell in cells if _MEANT_AS_NUMBER.match(cell.text)} | {"batch_size", *METRICS}
    if remarks := {cell.column for cell in cells} - numeric:
        note(f"left out the columns that hold no number: {', '.join(sorted(remarks))[:200]}")
    return [entry._replace(cells=[c for c in entry.cells if c.column in numeric]) for entry in entries]


def _count_entry(row: Row) -> _Entry:
    """A benchmark, a metric, its value and, in expected_results.csv, a margin."""
    if len(row.cells) < 3 or not all(row.cells[:3]) or any(row.cells[4:]):
        raise InputError(f"line {row.line} should hold a benchmark's name, a metric and a value")
    name, metric, value = row.cells[:3]
    return _Entry(row.line, {"name": name}, [Cell(row.line, _column_name(metric), value)])


def _result(entry: _Entry, numbers: dict[Cell, float], case: dict[str, Any]) -> Result:
    if "name" not in entry.labels:
        raise InputError(f"line {entry.line} has no name")
    metrics = {cell.column: numbers[cell] for cell in entry.cells}
    batch_size = metrics.pop("batch_size", None)
    accuracy = entry.labels.get("accuracy", "")
    status = _STATUSES.get(accuracy.lower(), "error")
    sample: dict[str, Any] = {"metrics": metrics}
    if status != "ok":
        sample = {"status": status, "message": accuracy}
    elif batch_size == 0 or metrics.get("speedup") == 0:
        sample = {"status": "error", "message": "the benchmark failed, and wrote a row of zeros"}
    elif not metrics and not accuracy:
        raise InputError(f"line {entry.line} holds no value")
    own: dict[str, Any] = {"workload": entry.labels["name"], "samples": [sample]}
    if "dev" in entry.labels:
        own["device"] = entry.labels["dev"].lower()
    if "tag" in entry.labels:
        own["params"] = case["params"] | {"tag": entry.labels["tag"]}
    # Out of the key, or a failure, which has no batch size, would leave the model's history.
    own["defaults"] = {"batch_size": batch_size} if batch_size else None
    with refusing_invalid(f"line {entry.line}: "):
        return Result.model_validate(case | own)


def _pooled(rows: list[Result]) -> list[Result]:
    """Rows of one case are its samples. A model that ran at several batch sizes is a case for each."""
    sizes: dict[Any, set[Any]] = {}
    for row in rows:
        sizes.setdefault(row.key, set()).update((row.defaults or {}).values())
    cases: dict[Any, Result] = {}
    for row in rows:
        if len(sizes[row.key]) > 1:
            row.params, row.defaults = row.all_params, None
        first = cases.setdefault(row.key, row)
        if first is not row:
            first.samples += row.samples
            first.defaults = first.defaults or row.defaults
    return list(cases.values())
