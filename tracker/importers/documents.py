"""Our own run documents: one in any layout, or one a line followed by triage, as `export` writes them."""

import re
from collections import deque
from collections.abc import Iterator
from tempfile import SpooledTemporaryFile
from typing import IO

from tracker.document import UNKNOWN, Run, parse_run
from tracker.errors import InputError, TooLargeError, TrackerError
from tracker.importers.labels import Labels
from tracker.importers.source import MIB, Source
from tracker.triage import Triage, parse_triage
from tracker.weight import Weight

# Parsing one holds up the server's other work. POST /runs takes larger ones, in a process apart.
MAX_UPLOADED_BYTES = 16 * MIB
MAX_LOCAL_BYTES = 1024 * MIB  # whatever a database of one's own could hold must come back

_FIELDS = "|".join(field.alias or name for name, field in Run.model_fields.items()).encode()
_DOCUMENT = re.compile(rb'\s*+\{\s*+"(?:kind|%s)"\s*+:' % _FIELDS)
_JSON = re.compile(rb'\s*+\[?\s*+\{\s*+"')
_OWN_FIELD = re.compile(rb'"(?:started_at|results)"\s*+:')
_TRIAGE = re.compile(rb'"kind"\s*+:\s*+"triage"')


def is_document(head: bytes) -> bool:
    """A script's log may begin with JSON too."""
    return bool(_DOCUMENT.match(head) or (_JSON.match(head) and _OWN_FIELD.search(head)))


def read_documents(source: Source, labels: Labels) -> Iterator[Run | Triage]:
    """Checks all before it gives the first, and holds one at a time."""
    if source.head.lstrip().startswith(b"["):
        raise InputError("it is a JSON list; give one run document a line, as `jq -c '.[]'` writes them")
    with SpooledTemporaryFile(MIB) as copy:
        limit = MAX_UPLOADED_BYTES if source.uploaded else MAX_LOCAL_BYTES
        _copy(source, copy, limit)
        count, last = deque(enumerate(_items(copy, labels, limit), 1), maxlen=1).pop()
        yield from [last] if count == 1 else _items(copy, labels, limit)


def _copy(source: Source, copy: IO[bytes], limit: int) -> None:
    line_bytes = 0
    for block in source.whole_blocks():
        line_bytes = len(block) - end if (end := block.rfind(b"\n") + 1) else line_bytes + len(block)
        _check_size(line_bytes, limit)
        try:
            copy.write(block)
        except OSError as error:
            raise TrackerError(f"no room for a temporary copy: {error.strerror}") from error


def _items(file: IO[bytes], labels: Labels, limit: int) -> Iterator[Run | Triage]:
    file.seek(0)
    if not next(line for line in file if not line.isspace()).rstrip().endswith(b"}"):
        file.seek(0)
        yield _item(file.read(limit + 1), labels, limit)
        return
    file.seek(0)
    for number, line in enumerate(file, 1):
        try:
            yield from () if line.isspace() else [_item(line, labels, limit)]
        except InputError as error:
            raise type(error)(f"line {number}: {error}") from None


def _item(text: bytes, labels: Labels, limit: int) -> Run | Triage:
    _check_size(len(text), limit)
    if limit == MAX_UPLOADED_BYTES:
        Weight().add(text)
    if _TRIAGE.search(text) and b'"started_at"' not in text:
        return parse_triage(text)
    run = parse_run(text)
    return _relabelled(run, labels) if labels.model_dump(exclude_none=True) else run


def _relabelled(run: Run, labels: Labels) -> Run:
    """It keeps its id, so it cannot be stored under two sets of labels."""
    for result in run.results:
        for name, value in labels.of_case().items():
            if getattr(result, name) not in (value, UNKNOWN):
                raise InputError(f"{name}: the document says {getattr(result, name)!r}; leave the option out")
            setattr(result, name, value)
    return Run.model_validate(labels.applied_to(dict(run)), by_name=True)


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        larger = "; POST /api/v1/runs takes larger ones" * (limit == MAX_UPLOADED_BYTES)
        raise TooLargeError(f"a run document may hold at most {limit // MIB:,} MiB{larger}")
