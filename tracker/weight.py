"""Tells from a run document's text what parsing it would cost, since `{},` takes 300 times its size."""

from dataclasses import dataclass

from tracker.errors import TooLargeError

MAX_RUN_BYTES = 128 * 2**20
MAX_CONTAINERS = 1_000_000
MAX_COMMAS = 5_000_000


@dataclass
class Weight:
    """Marks inside strings count too: telling them apart would be parsing, and the limits leave room."""

    size: int = 0
    containers: int = 0
    commas: int = 0

    def add(self, text: bytes) -> None:
        self.size += len(text)
        self.containers += text.count(b"{") + text.count(b"[")
        self.commas += text.count(b",")
        for amount, limit, what in (
            (self.size, MAX_RUN_BYTES, "bytes"),
            (self.containers, MAX_CONTAINERS, "objects and arrays"),
            (self.commas, MAX_COMMAS, "fields and items"),
        ):
            if amount > limit:
                raise TooLargeError(f"body: a run holds at most {limit:,} {what}; send it as several runs")
