"""Pages by key and not by offset, so that they neither slow down nor skip rows as a table changes."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from sqlalchemy import ColumnElement, Connection, LargeBinary, Row, Select, tuple_
from sqlalchemy.orm import InstrumentedAttribute

from tracker.errors import InputError
from tracker.listings import Page, Paging

Item = TypeVar("Item")


def fetch_page(
    connection: Connection,
    query: Select[*tuple[Any, ...]],
    key: list[Any],
    paging: Paging,
    item: Callable[[Row[*tuple[Any, ...]]], Item],
    *,
    descending: bool = False,
) -> Page[Item]:
    """`key` is integer or binary columns that together are unique."""
    query = query.add_columns(*(column.label(f"key_{i}") for i, column in enumerate(key)))
    if paging.cursor is not None:
        query = query.where(beyond(key, _decode(paging.cursor, key), descending))
    query = query.order_by(*(column.desc() if descending else column for column in key))
    rows = connection.execute(query.limit(paging.limit + 1)).all()
    cursor = None
    if len(rows) > paging.limit:
        parts = rows[paging.limit - 1][-len(key) :]
        cursor = "-".join(part.hex() if isinstance(part, bytes) else str(part) for part in parts)
    return Page(items=[item(row) for row in rows[: paging.limit]], next=cursor)


def beyond(key: list[Any], last: Sequence[Any], descending: bool) -> ColumnElement[bool]:
    return tuple_(*key) < tuple(last) if descending else tuple_(*key) > tuple(last)


def _decode(cursor: str, key: list[InstrumentedAttribute[Any]]) -> tuple[bytes | int, ...]:
    try:
        parts = tuple(
            bytes.fromhex(part) if isinstance(column.type, LargeBinary) else int(part)
            for part, column in zip(cursor.split("-"), key, strict=True)
        )
        if all(isinstance(part, bytes) or part < 2**63 for part in parts):
            return parts
    except ValueError:
        pass
    raise InputError("cursor: not one that this list gave out")
