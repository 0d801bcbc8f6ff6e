"""Plain columns. A row is one line however narrow the terminal, so that ids and names can be copied."""

from collections.abc import Collection, Sequence

from rich.cells import cell_len

from tracker.display import printable


def aligned(rows: Sequence[Sequence[str]], numbers: Collection[int] = ()) -> list[str]:
    """`numbers` are the columns that are set flush right."""
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

    def padded(column: int, cell: str) -> str:
        padding = " " * (widths[column] - cell_len(cell))
        return padding + cell if column in numbers else cell + padding

    return ["  ".join(padded(*cell) for cell in enumerate(row)).rstrip() for row in rows]


def print_columns(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    print(*aligned([[printable(cell) for cell in row] for row in (header, *rows)]), sep="\n")
