"""Writes a run document as an outline, details and config dumps, and reads back as much as is asked for."""

import zlib
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import orjson
from sqlalchemy import Connection, bindparam, delete, exists, insert, select

from tracker.document import DETAILS, CaseKey, Result, Run, Sample
from tracker.store.database import batches
from tracker.store.tables import ConfigRow, DetailsRow, RunConfigRow

_NOT_IN_OUTLINE: Any = {"configs": True, "results": {"__all__": {"samples": {"__all__": set(DETAILS)}}}}
_PIECE_BYTES = 2**20
_DETAILS = select(DetailsRow.result_index, DetailsRow.content).where(
    DetailsRow.run_number == bindparam("run"), DetailsRow.result_index.in_(bindparam("results"))
)
_DUMPS = (
    select(ConfigRow.hash, ConfigRow.dump)
    .join(RunConfigRow)
    .where(RunConfigRow.run_number == bindparam("run"))
)


def pack_outline(run: Run) -> bytes:
    return _compress(run.model_dump_json(exclude=_NOT_IN_OUTLINE, exclude_none=True).encode())


def unpack_outline(outline: bytes) -> Run:
    return Run.model_validate_json(zlib.decompress(outline))


def pack_details(run: Run) -> dict[int, bytes]:
    """By the result's index; a result with no details has no entry."""
    packed = {}
    for index, result in enumerate(run.results):
        if any(s.compiles or s.model_fields_set.intersection(DETAILS[1:]) for s in result.samples):
            packer = zlib.compressobj(level=1)
            packed[index] = b"".join([*map(packer.compress, _details_json(result.samples)), packer.flush()])
    return packed


def _details_json(samples: list[Sample]) -> Iterator[bytes]:
    """A JSON list, a compile at a time, since a long trace has too many to hold twice."""
    for index, sample in enumerate(samples):
        yield b',{"compiles":[' if index else b'[{"compiles":['
        for place, record in enumerate(sample.compiles):
            yield b"," * bool(place) + orjson.dumps(record)
        rest = sample.model_dump_json(include=set(DETAILS) - {"compiles"}, exclude_none=True).encode()
        yield b"]}" if rest == b"{}" else b"]," + rest[1:]
    yield b"]"


def write_details(
    connection: Connection, number: int, details: dict[int, bytes], configs: dict[str, str]
) -> None:
    if details:
        rows = [{"run_number": number, "result_index": i, "content": blob} for i, blob in details.items()]
        connection.execute(insert(DetailsRow), rows)
    for hashes in batches(list(configs)):
        known = set(connection.scalars(select(ConfigRow.hash).where(ConfigRow.hash.in_(hashes))))
        if new := [{"hash": h, "dump": _compress(configs[h].encode())} for h in hashes if h not in known]:
            connection.execute(insert(ConfigRow), new)
        connection.execute(insert(RunConfigRow), [{"run_number": number, "hash": h} for h in hashes])


class StoredDocument(NamedTuple):
    """A run as it was read, with its details still compressed."""

    outline: dict[str, Any]
    details: dict[int, bytes]

    def run(self) -> Run:
        return Run.model_validate(self.outline | {"results": list(self._results())})

    def json(self) -> Iterator[bytes]:
        """It was checked when it came, and a large one would take hundreds of megabytes as a Run."""
        text = bytearray(orjson.dumps({k: v for k, v in self.outline.items() if k != "results"})[:-1])
        for index, result in enumerate(self._results()):
            text += (b"," if index else b',"results":[') + orjson.dumps(result)
            if len(text) > _PIECE_BYTES:
                yield bytes(text)
                text.clear()
        yield bytes(text + b"]}")

    def _results(self) -> Iterator[dict[str, Any]]:
        for index, result in enumerate(self.outline["results"]):
            samples, packed = result["samples"], self.details.get(index)
            details = orjson.loads(zlib.decompress(packed)) if packed else [{"compiles": []}] * len(samples)
            yield result | {"samples": [own | more for own, more in zip(samples, details, strict=True)]}


def read_document(
    connection: Connection, number: int, outline: bytes, details: bool | Collection[CaseKey]
) -> StoredDocument:
    """`details` is all, none, or those of some cases. Config dumps come unless it is False."""
    document = orjson.loads(zlib.decompress(outline)) | {"configs": {}}
    if details is False:
        return StoredDocument(document, {})
    wanted = list(range(len(document["results"])))
    if details is not True:
        workloads = {case.workload for case in details}
        wanted = [
            index
            for index, result in enumerate(document["results"])
            if result["workload"] in workloads and Result.model_construct(**result).key in details
        ]
    packed: dict[int, bytes] = {}
    for batch in batches(wanted):
        packed.update(connection.execute(_DETAILS, {"run": number, "results": batch}).all())
    for key, dump in connection.execute(_DUMPS, {"run": number}):
        document["configs"][key] = zlib.decompress(dump).decode()
    return StoredDocument(document, packed)


def drop_unused_configs(connection: Connection) -> None:
    connection.execute(delete(ConfigRow).where(~exists().where(RunConfigRow.hash == ConfigRow.hash)))


def _compress(data: bytes) -> bytes:
    return zlib.compress(data, level=1)
