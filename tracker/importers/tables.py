"""Rows and numbers of a CSV file, as a program wrote it or a spreadsheet saved it."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

from tracker.errors import InputError, TooLargeError
from tracker.importers.source import MIB, Source

MAX_TABLE_BYTES = 8 * MIB
_DELIMITERS = ",;\t|"
_TITLE_ROWS = 20
_TITLE_BYTES = 2**14
_GROUPING = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{RIGHT SINGLE QUOTATION MARK}"
_NUMBERS = {
    mark: re.compile(
        rf"[-+]?(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{other}{_GROUPING}][0-9]{{3}})+|(?=[{mark}][0-9]))"
        rf"(?:[{mark}][0-9]*)?(?:[eE][-+]?[0-9]+)?"
    )
    for mark, other in (".,", ",.")
}


class Row(NamedTuple):
    line: int
    cells: list[str]


class Cell(NamedTuple):
    line: int
    column: str
    text: str

    def __str__(self) -> str:
        return f"line {self.line}, {self.column[:80]!r}: {self.text[:80]!r}"


def delimiter_of(head: bytes, begins: Callable[[list[str]], bool]) -> str | None:
    """The one with which some early row `begins` the table. None if it is not that table."""
    text = head[:_TITLE_BYTES].decode(errors="replace")
    for delimiter in _DELIMITERS:
        if any(begins(row.cells) for row in islice(_rows(text, delimiter), _TITLE_ROWS)):
            return delimiter
    return None


def read_rows(source: Source, delimiter: str) -> tuple[list[Row], bool]:
    """The rows that are not empty, and whether the last has a line end."""
    data = bytearray()
    for block in source.whole_blocks():
        data += block
        if len(data) > MAX_TABLE_BYTES:
            raise TooLargeError(f"a CSV file may hold at most {MAX_TABLE_BYTES // MIB} MiB")
    try:
        return list(_rows(data.decode(), delimiter)), data.endswith((b"\n", b"\r"))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"line {line} is not UTF-8; save the file in that encoding") from None


def read_numbers(cells: list[Cell], delimiter: str) -> dict[Cell, float]:
    """The whole file has one decimal mark, which is the one that fits every number."""
    misfits = {mark: [c for c in cells if not form.fullmatch(c.text)] for mark, form in _NUMBERS.items()}
    marks = [mark for mark, unread in misfits.items() if not unread]
    if not marks:
        raise InputError(f"{min(misfits.values(), key=len)[0]} is not a finite number like the others")
    numbers = {cell: _number(cell.text, marks[0]) for cell in cells}
    if len(marks) == 2 and delimiter != ",":
        for cell, number in numbers.items():
            if number != _number(cell.text, marks[1]):
                raise InputError(
                    f"{cell} may have a decimal mark or a thousands separator; save it with commas between"
                    " the columns and no thousands separators"
                )
    return numbers


def _number(text: str, mark: str) -> float:
    return float(re.sub(rf"[^-+0-9eE{mark}]", "", text).replace(",", "."))


def _rows(text: str, delimiter: str) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            cells = [unicodedata.normalize("NFC", cell.strip().removeprefix("\ufeff")) for cell in row]
            if any(cells) and not cells[0].startswith(("#", "```")):
                yield Row(reader.line_num, cells)
    except csv.Error as error:
        raise InputError(f"line {reader.line_num}: {error}") from None
