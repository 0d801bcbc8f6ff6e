from contextlib import closing

import pytest

from tests.factories import make_result, make_run
from tracker import comparing
from tracker.comparing import MissingBaseError, compare_named
from tracker.errors import NotFoundError
from tracker.local import LocalBackend
from tracker.thresholds import Thresholds


@pytest.fixture
def backend(db_url):
    with closing(LocalBackend(db_url)) as opened:
        yield opened


def store(backend, name, hour, sha=None, results=None, **fields):
    backend.add_run(make_run(hour, results, id=name, commit=sha and {"sha": sha * 7}, **fields))


def chosen(backend, base, head, ancestors=None):
    comparison = compare_named(backend, base, head, Thresholds(), ancestors and (lambda _: ancestors))
    return sorted(comparison.base.runs), sorted(comparison.head.runs), comparison.notes


def test_a_base_track_means_the_merge_base_on_the_same_machine(backend):
    store(backend, "old", 0, "a")
    store(backend, "fork", 1, "b")
    store(backend, "elsewhere", 2, "b", machine={"name": "laptop"})
    store(backend, "nightly", 2, "b", environment={"name": "nightly"})
    store(backend, "later", 3, "c")
    store(backend, "first-push", 4, "d", track="pr-1")
    store(backend, "second-push", 5, "e", track="pr-1")
    assert chosen(backend, "main", "pr-1", [sha * 40 for sha in "edba"]) == (["fork"], ["second-push"], [])
    note = "The base is the newest run of main: none is known to be at or before the merge base."
    assert chosen(backend, "main", "pr-1") == (["later"], ["second-push"], [note])


def test_a_track_without_the_machine_still_gives_a_base(backend):
    store(backend, "base", 0, machine={"name": "laptop"})
    store(backend, "head", 1, track="pr-1")
    assert chosen(backend, "main", "head")[::2] == (
        ["base"],
        ["Times are not judged: the hardware differs (laptop against box)."],
    )


def test_shards_of_one_commit_are_compared_as_a_whole(backend):
    for hour, (name, sha, time) in enumerate(
        [("a1", "a", 1), ("a2", "a", 1), ("b1", "b", 2), ("b2", "b", 1)]
    ):
        store(backend, name, hour, sha, [make_result(f"shard{name[1]}", samples=[time])])
    assert chosen(backend, "main", "main") == (["a1", "a2"], ["b1", "b2"], [])
    assert compare_named(backend, "main", "main", Thresholds()).verdict == "regression"
    assert chosen(backend, "main", "b2")[:2] == (["a1", "a2"], ["b2"])


def test_a_head_on_the_track_is_compared_with_what_came_before(backend):
    for hour, name in enumerate("xyz"):
        store(backend, name, hour)
    store(backend, "rerun", 3, confirms="z")
    assert chosen(backend, "main", "y")[:2] == (["x"], ["y"])
    assert chosen(backend, "main", "main")[:2] == (["y"], ["rerun", "z"])
    with pytest.raises(MissingBaseError, match="no run before the head"):
        chosen(backend, "main", "x")


def test_causes_come_from_stored_details(backend):
    for hour, (name, calls) in enumerate([("base", 100), ("head", 200)]):
        sample = {"counted": True, "metrics": {"python_calls": calls}, "functions": {"a.py:f": calls}}
        store(backend, name, hour, results=[make_result(samples=[sample])])
    assert [f.name for f in compare_named(backend, "base", "head", Thresholds()).functions] == ["a.py:f"]


@pytest.mark.parametrize("name", ["absent", "", "a\0b", "x" * 300])
def test_an_unknown_name_is_an_error(backend, name):
    store(backend, "head", 0)
    for names, status in (((name, "head"), 3), (("head", name), 2)):
        with pytest.raises(NotFoundError, match="no run or track is named") as raised:
            chosen(backend, *names)
        assert raised.value.exit_status == status


def test_an_old_head_gets_the_run_before_it_and_not_the_newest(backend, monkeypatch):
    monkeypatch.setattr(comparing, "MOST_SEARCHED", 3)
    for hour, name in enumerate("abcdefgh"):
        store(backend, name, hour, name)
    assert chosen(backend, "main", "b") == (["a"], ["b"], [])


def test_a_track_is_read_only_as_far_as_its_base(backend, monkeypatch):
    for hour in range(40):
        store(backend, f"r{hour}", hour, f"{hour:02}")
    store(backend, "head", 50, "f", track="pr-1")
    assert chosen(backend, "main", "pr-1", ["03" * 20])[0] == ["r3"]
    listed, list_runs = [], backend.list_runs
    monkeypatch.setattr(backend, "list_runs", lambda wanted: listed.append(list_runs(wanted)) or listed[-1])
    assert chosen(backend, "main", "main")[0] == ["r38"]
    assert sum(len(page.items) for page in listed) <= 10
