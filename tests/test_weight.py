from unittest.mock import patch

from hypothesis import given
from hypothesis import strategies as st

from tracker.errors import TooLargeError
from tracker.weight import Weight


@given(st.lists(st.text(",,,{x", max_size=12).map(str.encode), max_size=6))
def test_a_long_row_is_found_wherever_the_chunks_are_cut(chunks):
    longest = max(row.count(b",") for row in b"".join(chunks).split(b"{"))
    weight, refused = Weight(), False
    with patch("tracker.weight.MAX_IN_A_ROW", 5):
        try:
            for chunk in chunks:
                weight.add(chunk)
        except TooLargeError:
            refused = True
    assert refused == (longest > 5)
