import json
from concurrent.futures import ThreadPoolExecutor
from itertools import permutations

import pytest
from sqlalchemy import func, select

from tests.factories import make_result, make_run
from tracker.errors import ConflictError, InputError, NotFoundError
from tracker.listings import Renaming, RunFilter, SeriesFilter
from tracker.store import indexing
from tracker.store.renaming import rename
from tracker.store.runs import add_run, delete_run, get_document, get_run, list_runs
from tracker.store.series import get_series, list_series
from tracker.store.tables import ConfigRow

COMMIT = {"sha": "abc", "time": "2025-12-31T00:00:00Z"}


def histories(database, metric="compile_time_s", **wanted):
    found = list_series(database, SeriesFilter(metric=metric, **wanted)).items
    return [[(point.run, point.value) for point in get_series(database, s.id).points] for s in found]


def timed(run_id, hour, *seconds, **fields):
    return make_run(hour, [make_result(samples=seconds)], id=run_id, **fields)


def detailed(**fields):
    record = {"co_name": "f\0", "graph_op_count": 7, "new": {"a": [None]}, "dynamo_config": '{"a": 1}'}
    sample = {"compiles": [record] * 2, "functions": {"ir.py:f": 3}, "graph_breaks": [{"reason": "item"}]}
    return make_run(
        results=[make_result("a", samples=[sample]), make_result("b", samples=[sample])], **fields
    )


def config_count(database):
    with database.read() as connection:
        return connection.scalar(select(func.count()).select_from(ConfigRow))


def test_a_run_comes_back_whole(database):
    run = detailed(order="time")
    assert add_run(database, run)
    assert get_run(database, run.id).to_json() == run.to_json()


@pytest.mark.parametrize("details", [True, False])
def test_the_text_of_a_stored_document_says_what_its_run_does(database, details):
    large = {"compiles": [{"co_name": "é" * 2**19}], "stack": "here"}
    results = [make_result(name, samples=[large, 1.0]) for name in "abc"] + [make_result("plain")]
    for run in (detailed(), make_run(results=results)):
        add_run(database, run)
        text = b"".join(get_document(database, run.id, details).json())
        assert json.loads(text) == json.loads(get_run(database, run.id, details).to_json())


def test_details_are_read_only_when_asked_for(database):
    run = detailed()
    add_run(database, run)
    outline = get_run(database, run.id, details=False)
    assert [(r.values("graph_op_count"), r.samples[0].compiles) for r in outline.results] == [([14], [])] * 2
    some = get_run(database, run.id, details={run.results[1].key})
    assert [len(result.samples[0].compiles) for result in some.results] == [0, 2]


def test_a_config_dump_is_kept_once_and_goes_with_its_last_run(database):
    for run_id in "ab":
        add_run(database, detailed(id=run_id))
    assert config_count(database) == 1
    delete_run(database, "a")
    assert list(get_run(database, "b").configs.values()) == ['{"a": 1}']
    delete_run(database, "b")
    assert config_count(database) == 0


def test_the_same_run_at_once_is_stored_once(database):
    with ThreadPoolExecutor(8) as pool:
        created = list(pool.map(lambda run: add_run(database, run), [detailed(id="a")] * 8))
    assert sorted(created) == [False] * 7 + [True]


def test_other_content_under_an_id_conflicts(database):
    add_run(database, timed("a", 0, 1.0))
    with pytest.raises(ConflictError):
        add_run(database, timed("a", 0, 2.0))
    assert histories(database) == [[("a", 1.0)]]


def test_a_failure_partway_stores_nothing(database, monkeypatch):
    monkeypatch.setattr(indexing, "series_ids", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        add_run(database, detailed())
    assert (list_runs(database, RunFilter()).items, config_count(database)) == ([], 0)


def test_shards_and_reruns_share_a_point_in_any_order_of_arrival(database):
    for track, order in enumerate(permutations(range(3))):
        runs = [
            timed(f"{track}a", 0, 1.0, commit=COMMIT, track=str(track)),
            timed(f"{track}b", 5, 2.0, 9.0, commit=COMMIT, track=str(track)),
            timed(f"{track}c", 2, 4.0, commit=COMMIT | {"sha": "def"}, track=str(track)),
        ]
        for index in order:
            add_run(database, runs[index])
        assert histories(database, track=str(track)) == [[(f"{track}a", 2.0), (f"{track}c", 4.0)]]


@pytest.mark.parametrize(
    ("second", "points"),
    [
        ({"commit": COMMIT, "environment": {"torch": "2.13.0", "python": "3.11.9"}}, 1),
        ({"commit": COMMIT, "environment": {"torch": "2.13.0", "python": "3.12.0"}}, 2),
        ({"commit": COMMIT, "environment": {"torch": "2.13.1", "python": "3.11.7"}}, 2),
        ({"commit": COMMIT | {"dirty": True}}, 2),
        ({}, 2),
    ],
)
def test_which_runs_share_a_point(database, second, points):
    add_run(database, timed("a", 0, 1.0, commit=COMMIT))
    add_run(database, timed("b", 1, 1.0, **second))
    assert len(histories(database)[0]) == points


def test_a_confirming_rerun_joins_its_point_even_if_it_arrives_first(database):
    for run in (timed("again", 9, 3.0, confirms="a"), timed("b", 1, 5.0), timed("a", 0, 1.0)):
        add_run(database, run)
    assert histories(database) == [[("a", 2.0), ("b", 5.0)]]
    delete_run(database, "again")
    assert histories(database) == [[("a", 1.0), ("b", 5.0)]]


def test_a_version_track_is_one_line_in_version_order(database):
    for hour, version in enumerate(["2.10.0", "2.9.1+cpu", "2.10.0.dev20250101", "2.10.0rc1"]):
        order = {"order": "version"} if hour == 0 else {}
        add_run(database, timed(version, hour, 1.0, environment={"name": version, "torch": version}, **order))
    [history] = histories(database)
    assert [run for run, _ in history] == ["2.9.1+cpu", "2.10.0.dev20250101", "2.10.0rc1", "2.10.0"]
    with pytest.raises(InputError, match=r"environment\.torch"):
        add_run(database, make_run(environment={}))
    with pytest.raises(InputError, match="ordered by version"):
        add_run(database, make_run(order="time"))


def test_case_keys_are_canonical(database):
    for hour, (params, device) in enumerate(
        [({"T": 16, "x": 1}, "cuda"), ({"x": 1.0, "T": 16.0}, "cuda:1"), ({"T": 16, "x": True}, "cuda")]
    ):
        add_run(database, make_run(hour, [make_result(params=params, device=device)]))
    assert [len(history) for history in histories(database)] == [2, 1]


def test_failed_samples_give_a_status_and_no_value(database):
    hung = {"status": "timeout", "message": "hung", "metrics": {"compile_time_s": 0.1}}
    add_run(database, timed("a", 0, 2.0, hung | {"counted": True}))
    add_run(database, timed("b", 1, hung))
    assert histories(database) == [[("a", 2.0)]]
    assert histories(database, "status") == [[("a", 0), ("b", 3)]]


def test_samples_under_load_count_only_where_there_are_no_others(database):
    loaded = {"metrics": {"compile_time_s": 9.0}, "under_load": True}
    add_run(database, timed("a", 0, 2.0, loaded, loaded))
    add_run(database, timed("b", 1, loaded))
    [series] = list_series(database, SeriesFilter()).items
    assert [(p.value, p.under_load) for p in get_series(database, series.id).points] == [
        (2, False),
        (9, True),
    ]


@pytest.mark.parametrize("track", [None, "main"])
def test_pages_cover_every_run_once(database, track):
    for hour in (3, 1, 1, 4, 0):
        add_run(database, make_run(hour))
    seen, cursor = [], None
    for _ in range(3):
        page = list_runs(database, RunFilter(track=track, limit=2, cursor=cursor))
        seen, cursor = seen + page.items, page.next
    assert (cursor, len({run.id for run in seen})) == (None, 5)
    assert [run.started_at.hour for run in seen] == [4, 3, 1, 1, 0]
    with pytest.raises(InputError, match="cursor"):
        list_runs(database, RunFilter(track=track, cursor="00-" + "9" * 30))


def test_deleting_the_last_run_empties_the_lists(database):
    add_run(database, timed("a", 0, 1.0))
    delete_run(database, "a")
    assert histories(database) == []
    for run_id in ("a", "a\0"):
        with pytest.raises(NotFoundError):
            get_run(database, run_id)


def test_renaming_merges_histories(database):
    add_run(database, make_run(0, [make_result("old", samples=[1.0])], id="a", machine={"name": "before"}))
    add_run(database, make_run(1, [make_result("new", samples=[2.0])], id="b"))
    assert rename(database, Renaming(kind="workload", old="old", new="new")) == 1
    assert rename(database, Renaming(kind="machine", old="before", new="box")) == 1
    assert histories(database) == [[("a", 1.0), ("b", 2.0)]]
    run = get_run(database, "a")
    assert (run.results[0].workload, run.machine.name) == ("new", "box")
    with pytest.raises(NotFoundError):
        rename(database, Renaming(kind="workload", old="old", new="new"))


@pytest.mark.parametrize(("kind", "old"), [("workload", "rnn"), ("machine", "box")])
def test_renaming_to_a_free_name_keeps_the_series_and_their_ids(database, kind, old):
    for hour, name in enumerate("ab"):
        add_run(database, timed(name, hour, hour + 1.0, commit={"sha": name}))
    [before] = list_series(database, SeriesFilter()).items
    assert rename(database, Renaming(kind=kind, old=old, new="new")) == 2
    assert list_series(database, SeriesFilter()).items == [before.model_copy(update={kind: "new"})]
    rerun = get_run(database, "b").model_copy(update={"id": "c"})
    add_run(database, rerun)
    delete_run(database, "a")
    assert [[value for _, value in points] for points in histories(database)] == [[2.0]]
    with pytest.raises(NotFoundError):
        rename(database, Renaming(kind=kind, old=old, new="other"))
