import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tracker.server.pages.repositories import commits_url, web_address
from tracker.server.pages.thinning import MOST_POINTS, thin
from tracker.server.pages.trend_figure import upgrades


@given(st.integers(MOST_POINTS + 1, 20_000), st.floats(0.01, 0.45), st.floats(0.55, 0.99))
def test_thinning_keeps_a_spike_a_dip_and_both_sides_of_a_step(count, spike_at, step_at):
    noise = random.Random(count)
    spike, dip, step = int(count * spike_at), count // 2, int(count * step_at)
    values = [noise.uniform(0.99, 1.01) + 0.1 * (index >= step) for index in range(count)]
    values[spike], values[dip] = 1.05, 0.95
    kept = thin(values)
    assert {0, spike, dip, step - 1, step, count - 1} <= kept <= set(range(count))
    assert len(kept) <= MOST_POINTS


def test_of_nightlies_only_a_new_release_is_marked():
    versions = {bytes([day]): f"2.{13 + (day >= 20)}.0.dev{day}" for day in range(30)}
    assert upgrades(list(versions), versions) == {bytes([20]): "torch 2.14.0.dev20"}


@pytest.mark.parametrize(
    ("remote", "address"),
    [
        ("https://example.com/a/b.git", "https://example.com/a/b"),
        ("http://user:secret@example.com:3000/a/b/c/", "http://example.com:3000/a/b/c"),
        ("git@example.com:a/b.git", "https://example.com/a/b"),
        ("ssh://git@example.com:2222/a/b.git", "https://example.com/a/b"),
        ("javascript://example.com/a/b", None),
        ("/srv/git/b.git", None),
        ('https://example.com/a"b', None),
        (None, None),
    ],
)
def test_a_remote_becomes_a_web_address_or_nothing(remote, address):
    assert web_address(remote) == address


def test_only_hashes_go_into_a_commit_link():
    assert commits_url("https://example.com/a", "abc123") == "https://example.com/a/commit/abc123"
    assert commits_url("https://example.com/a", "abc123", "../x") is None
