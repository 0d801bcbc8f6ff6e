"""A file or an upload, gzipped or not, read once and in bounded memory."""

import gzip
import io
import zlib
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

from tracker.errors import InputError, TooLargeError

MIB = 2**20
MAX_UPLOAD_BYTES = 4096 * MIB
MAX_LINE_BYTES = 16 * MIB
# A trace's payload lines are never held, and a large graph can fill one.
MAX_PAYLOAD_LINE_BYTES = 256 * MIB
# Logs shrink to a hundredth at best, and a run of one byte to a thousandth.
MAX_GZIP_RATIO = 500
_RATIO_HOLDS_FROM = 64 * MIB
_BLOCK_BYTES = MIB // 4
_GZIP_MAGIC = b"\x1f\x8b"
_BOM = b"\xef\xbb\xbf"

Read = Callable[[int], bytes]


class Line(NamedTuple):
    number: int
    text: bytes
    ended: bool = True


class Source:
    """`read(n)` gives up to n bytes, and none at the end. `head` is enough to tell the format by."""

    def __init__(self, read: Read, uploaded: bool = False) -> None:
        self.cut_off = False  # the gzip data stopped short
        self.uploaded = uploaded
        self._size = 0
        self._raw = _Counted(read)
        buffered = io.BufferedReader(self._raw, _BLOCK_BYTES)
        self._file = gzip.GzipFile(fileobj=buffered) if self._raw.magic == _GZIP_MAGIC else buffered
        head = self._next_block().removeprefix(_BOM)
        self._line_end = b"\n" if b"\n" in head or b"\r" not in head else b"\r"
        self.head = head.replace(self._line_end, b"\n")

    def blocks(self) -> Iterator[bytes]:
        block = self.head
        while block:
            yield block
            block = self._next_block()
            if self._line_end != b"\n":
                block = block.replace(self._line_end, b"\n")

    def whole_blocks(self) -> Iterator[bytes]:
        """For a format of which a part is worth nothing."""
        yield from self.blocks()
        if self.cut_off:
            raise InputError("the gzip data is cut off")

    def lines_holding(self, marks: Collection[bytes]) -> Iterator[Line]:
        """Searches whole blocks, since few lines matter. A last line with no end is given in any case."""
        number, rest, dropped = 1, bytearray(), 0
        for block in self.blocks():
            end = block.rfind(b"\n") + 1
            if end:
                block, rest, dropped = b"".join((rest, memoryview(block)[:end])), bytearray(block[end:]), 0
                counted = 0
                for start, stop in _spans_holding(block, marks):
                    number += block.count(b"\n", counted, start)
                    yield Line(number, block[start:stop])
                    counted = stop
                number += block.count(b"\n", counted)
                continue
            rest += block
            if rest.startswith(b"\t"):
                dropped += len(rest) - 1
                del rest[1:]
            if len(rest) > MAX_LINE_BYTES or dropped > MAX_PAYLOAD_LINE_BYTES:
                limit = MAX_PAYLOAD_LINE_BYTES if dropped else MAX_LINE_BYTES
                raise TooLargeError(f"line {number} is longer than the limit of {limit // MIB} MiB")
        if rest.strip() or self.cut_off:
            yield Line(number, bytes(rest), ended=False)

    def _next_block(self) -> bytes:
        pieces, size = [], 0
        try:
            # read() would lose what it had unpacked on finding the end missing.
            while size < _BLOCK_BYTES and not self.cut_off and (piece := self._file.read1(_BLOCK_BYTES)):
                pieces.append(piece)
                size += len(piece)
        except EOFError:
            self.cut_off = True
        except (gzip.BadGzipFile, zlib.error) as error:
            raise InputError(f"the gzip data is damaged: {error}") from None
        self._size += size
        if self.uploaded and self._size > MAX_UPLOAD_BYTES:
            raise TooLargeError(f"it unpacks to more than the limit of {MAX_UPLOAD_BYTES // MIB:,} MiB")
        if self._size > max(_RATIO_HOLDS_FROM, MAX_GZIP_RATIO * self._raw.count):
            raise TooLargeError(f"the gzip data unpacks to more than {MAX_GZIP_RATIO} times its size")
        return b"".join(pieces)


class _Counted(io.RawIOBase):
    """Knows its first two bytes, though a pipe may give them one at a time."""

    def __init__(self, read: Read) -> None:
        self._read = read
        self.count = 0
        self.magic = read(1)
        self.magic += read(1) if self.magic else b""
        self._unread = self.magic

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        data, self._unread = self._unread or self._read(len(buffer)), b""
        buffer[: len(data)] = data
        self.count += len(data)
        return len(data)


def _spans_holding(block: bytes, marks: Collection[bytes]) -> list[tuple[int, int]]:
    spans = set()
    for mark in marks:
        stop = 0
        while (found := block.find(mark, stop)) >= 0:
            stop = block.index(b"\n", found)
            spans.add((block.rfind(b"\n", 0, found) + 1, stop))
    return sorted(spans)
