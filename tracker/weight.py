"""Tells from a run document's text what parsing it would cost, since `{},` takes 300 times its size."""

from dataclasses import dataclass

from tracker.errors import TooLargeError

MAX_RUN_BYTES = 128 * 2**20
MAX_CONTAINERS = 1_000_000
MAX_COMMAS = 5_000_000
MAX_IN_A_ROW = 250_000  # each field of one object can be a fault, and a fault takes a kilobyte


@dataclass
class Weight:
    """Marks inside strings count too: telling them apart would be parsing, and the limits leave room."""

    size: int = 0
    containers: int = 0
    commas: int = 0
    in_a_row: int = 0  # commas since an object last began

    def add(self, text: bytes) -> None:
        # A row that lies within one slice is too short to matter.
        for start in range(0, len(text), MAX_IN_A_ROW):
            self._add_slice(text[start : start + MAX_IN_A_ROW])

    def _add_slice(self, text: bytes) -> None:
        self.size += len(text)
        self.containers += text.count(b"{") + text.count(b"[")
        self.commas += text.count(b",")
        self.in_a_row += text.partition(b"{")[0].count(b",")
        for amount, limit, what in (
            (self.size, MAX_RUN_BYTES, "bytes"),
            (self.containers, MAX_CONTAINERS, "objects and arrays"),
            (self.commas, MAX_COMMAS, "fields and items"),
            (self.in_a_row, MAX_IN_A_ROW, "fields or items in one object or array"),
        ):
            if amount > limit:
                raise TooLargeError(f"body: a run holds at most {limit:,} {what}; send it as several runs")
        if b"{" in text:
            self.in_a_row = text.count(b",", text.rfind(b"{"))
