"""Holds a long trace's compiles compressed, since as dictionaries they would take tens of megabytes."""

import zlib
from collections.abc import Iterator
from typing import Any

import orjson

from tracker.document import Run

_BATCH = 32


class PackedCompiles:
    """Stands in for a sample's list of compiles on the way to the store, which takes them one at a time."""

    def __init__(self) -> None:
        self._batches: list[bytes] = []
        self._latest: list[bytes] = []

    def append(self, record: bytes) -> None:
        self._latest.append(bytes(memoryview(record)))  # a copy, without the spare room of orjson's buffer
        if len(self._latest) == _BATCH:
            self._batches.append(zlib.compress(b"\n".join(self._latest), level=1))
            self._latest = []

    def __len__(self) -> int:
        return len(self._batches) * _BATCH + len(self._latest)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        for batch in self._batches:
            yield from map(orjson.loads, zlib.decompress(batch).split(b"\n"))
        yield from map(orjson.loads, self._latest)


class PackedRun(Run):
    """A run whose samples have PackedCompiles, which pydantic cannot write."""

    def to_json(self) -> bytes:
        return b"".join(json_pieces(self))


def json_pieces(run: Run) -> Iterator[bytes]:
    """The document on one line, without ever holding the text of all its compiles."""
    outline = run.model_dump(mode="json", exclude_none=True, exclude={"results"})
    yield orjson.dumps(outline)[:-1] + b',"results":['
    for index, result in enumerate(run.results):
        case = result.model_dump(mode="json", exclude_none=True, exclude={"samples"})
        yield b"," * bool(index) + orjson.dumps(case)[:-1] + b',"samples":['
        for number, sample in enumerate(result.samples):
            rest = sample.model_dump(mode="json", exclude_none=True, exclude={"compiles"})
            yield b"," * bool(number) + orjson.dumps(rest)[:-1] + b',"compiles":['
            yield from (b"," * bool(at) + orjson.dumps(record) for at, record in enumerate(sample.compiles))
            yield b"]}"
        yield b"]}"
    yield b"]}\n"
