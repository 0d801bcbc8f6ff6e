import pytest

from tracker.display import case_label, format_change, format_value
from tracker.document import CaseKey
from tracker.redaction import without_credentials


@pytest.mark.parametrize(
    ("metric", "value", "text"),
    [
        ("compile_time_s", 1.6234, "1.62 s"),
        ("compile_time_s", 0.99996, "1 s"),
        ("run_time_s", 0.00293, "2.93 ms"),
        ("compile_time_s", 1234.5, "1,234 s"),
        ("compile_time_s", 0, "0 s"),
        ("python_calls", 8_571_234, "8.57 M"),
        ("graph_op_count", 6145, "6,145"),
        ("peak_rss_bytes", 3 * 2**29, "1.5 GiB"),
        ("status", 3, "timeout"),
    ],
)
def test_values(metric, value, text):
    assert format_value(metric, value) == text


@pytest.mark.parametrize(
    ("before", "after", "text"),
    [(2, 2.1, "+5.0%"), (2, 1, "-50.0%"), (0, 3, "+3"), (2, 7, "3.5\N{MULTIPLICATION SIGN}"), (4, 4, "0%")],
)
def test_changes(before, after, text):
    assert format_change(before, after) == text


def test_a_label_names_only_what_is_unusual():
    case = CaseKey("rnn", '{"T":16,"backward":true}', "cpu", "inductor", "default", "warm")
    assert case_label(case) == "rnn T=16 backward=true (warm)"


@pytest.mark.parametrize(
    ("text", "clean"),
    [
        ("https://token@git.test/a.git", "https://git.test/a.git"),
        (
            "cannot reach redis://:p@ss@cache.test:6379/0?key=s now",
            "cannot reach redis://cache.test:6379/0 now",
        ),
        ("https://user:pa/s?s#word@git.test/a.git", "https://git.test/a.git"),
        ("sqlite:///runs/ctrack.db", "sqlite:///runs/ctrack.db"),
    ],
)
def test_credentials_leave_urls(text, clean):
    assert without_credentials(text) == clean
