"""Late and deleted runs, crashes and rival processes, and triage through all of them."""

import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from tests.alerts.histories import TIME, alerts, noisy, outcome, runs_of, states, store
from tests.analysing import analyse_stale
from tests.factories import make_result, make_run
from tests.processes import wait_until
from tracker.alert_listings import AlertPatch
from tracker.alerts import analyst
from tracker.analysis import find_changes
from tracker.analysis.changes import WINDOW
from tracker.listings import Renaming
from tracker.store import alert_analysis
from tracker.store.alert_triage import list_triage, restore_triage
from tracker.store.alerts import get_alert, update_alert
from tracker.store.database import Database
from tracker.store.renaming import rename
from tracker.store.runs import add_run, delete_run
from tracker.thresholds import Threshold, Thresholds
from tracker.triage import Triage

SAID = AlertPatch(state="expected", note="new fusion pass", link="https://example.org/7")
STEP = {TIME: noisy((1, 15), (1.5, 15))}


def triage_of(alert):
    return AlertPatch.model_construct(state=alert.state, note=alert.note, link=alert.link)


def test_the_outcome_does_not_depend_on_order_or_batching(database, new_database):
    times = noisy((1, 100), (1.2, 91), (1.4, 70), (1, 120), (1.1, 39), noise=0.02)
    breaks = [0] * 150 + [1] * 106 + [0] * 164
    runs = runs_of({TIME: times, "dynamo_s": times[::-1], "graph_break_count": breaks})
    store(at_once := new_database(), runs)
    assert states(at_once) == [("r100", "fixed"), ("r150", "fixed"), ("r191", "fixed"), ("r381", "open")]
    found = [int(alert.run[1:]) for alert in alerts(at_once) if alert.changes[0].metric == TIME]
    assert set(found) < set(find_changes(times))

    store(in_turn := new_database(), runs, every=7)
    assert outcome(in_turn) == outcome(at_once)

    strays = runs_of({TIME: [9.0] * 5}, prefix="stray")
    store(database, random.Random(0).sample(runs + strays, len(runs) + 5), every=60)
    for run in strays:
        delete_run(database, run.id)
    analyse_stale(database)
    assert outcome(database) == outcome(at_once)


def test_a_new_point_reads_no_more_than_a_window(db, monkeypatch):
    runs = runs_of({TIME: noisy((1, 700))})
    store(db, runs[:-1])
    read, points_from = [], alert_analysis.points_from
    monkeypatch.setattr(
        alert_analysis, "points_from", lambda *a, **k: read.append(points_from(*a, **k)) or read[-1]
    )
    store(db, runs[-1:])
    assert 0 < max(map(len, read)) <= WINDOW


def test_late_and_deleted_runs_move_an_alert_with_its_id_and_triage(database):
    runs = runs_of(STEP)
    store(database, runs[:15] + runs[17:])
    (alert,) = alerts(database)
    update_alert(database, alert.id, SAID)
    store(database, runs[15:17])
    assert [(a.id, a.run, triage_of(a)) for a in alerts(database)] == [(alert.id, "r15", SAID)]
    delete_run(database, "r15")
    analyse_stale(database)
    assert [(a.id, a.run, triage_of(a)) for a in alerts(database)] == [(alert.id, "r16", SAID)]


def test_an_alert_is_withdrawn_with_its_cause_and_returns_with_it(database):
    runs = runs_of({"compile_count": [1, 1, 2]})
    store(database, runs)
    update_alert(database, 1, SAID)
    delete_run(database, "r2")
    analyse_stale(database)
    assert (alerts(database), get_alert(database, 1).state) == ([], "withdrawn")
    store(database, runs[2:])
    assert [(alert.id, triage_of(alert)) for alert in alerts(database)] == [(1, SAID)]


@pytest.mark.parametrize(("first_bad", "same"), [(7, True), (15, True), (16, False), (4, False)])
def test_triage_passes_only_to_a_change_within_five_points(db, first_bad, same):
    counts = [1] * 30
    counts[10] = 2
    runs = runs_of({"compile_count": counts})
    store(db, runs)
    update_alert(db, 1, SAID)
    for index, count in ((10, 1), (first_bad, 2)):
        delete_run(db, f"r{index}")
        runs[index].results[0].samples[0].metrics["compile_count"] = count
        add_run(db, runs[index])
    analyse_stale(db)
    assert [(a.run, a.note) for a in alerts(db)] == [(f"r{first_bad}", SAID.note if same else None)]


def test_a_person_may_reopen_what_was_fixed(db):
    store(db, runs_of({"compile_count": [1, 2]}))
    update_alert(db, 1, AlertPatch(state="acknowledged"))
    runs = runs_of({"compile_count": [1, 2, 1, 1]})
    store(db, runs[2:3])
    assert states(db) == [("r1", "fixed")]
    update_alert(db, 1, AlertPatch(state="open"))
    store(db, runs[3:])
    assert states(db) == [("r1", "open")]


@pytest.mark.parametrize("when", ["before the runs", "before the analysis", "last"])
def test_triage_moves_to_an_empty_database(db, database, when):
    runs = runs_of({"compile_count": [1, 2, 2, 3]})
    store(db, runs)
    update_alert(db, alerts(db)[1].id, SAID)
    (line,) = [triage.model_dump_json() for triage in list_triage(db)]
    stages = [lambda: [add_run(database, run) for run in runs], lambda: analyse_stale(database)]
    position = ["before the runs", "before the analysis", "last"].index(when)
    stages[position:position] = [lambda: restore_triage(database, Triage.model_validate_json(line))] * 2
    for stage in stages:
        stage()
    assert outcome(database) == outcome(db)
    assert list_triage(database) == list_triage(db)


def test_a_renamed_workload_is_judged_by_the_thresholds_of_its_new_name(db):
    lenient = Threshold(metric="compile_time_s", workload="renamed", regression_percent="off")
    store(db, runs_of(STEP), thresholds=Thresholds(thresholds=[lenient]))
    assert states(db) == [("r15", "open")]
    rename(db, Renaming(kind="workload", old="rnn", new="renamed"))
    analyse_stale(db)
    assert states(db) == []


@pytest.mark.parametrize("merging", [False, True])
@pytest.mark.parametrize(("kind", "old"), [("workload", "rnn"), ("machine", "box")])
def test_an_alert_and_its_triage_survive_a_rename(database, kind, old, merging):
    store(database, runs_of(STEP))
    if merging:
        add_run(database, make_run(0, [make_result("renamed")], machine={"name": "renamed"}, track="other"))
    update_alert(database, 1, SAID)
    rename(database, Renaming(kind=kind, old=old, new="renamed"))
    analyse_stale(database)
    (alert,) = alerts(database, **{kind: "renamed"})
    assert (alert.id, alert.run, alert.change_count, triage_of(alert)) == (1, "r15", 1, SAID)
    assert len(alerts(database, state=["open", "expected", "withdrawn"])) == 1


def test_a_retired_machines_alerts_close_until_it_returns(database):
    store(database, runs_of({"compile_count": [1, 2]}))
    store(
        database,
        [
            make_run(24 * 20, machine={"name": "new"}),
            make_run(24 * 99, track="other", machine={"name": "new"}),
        ],
    )
    assert states(database) == [("r1", "open")]
    store(database, [make_run(24 * 40, machine={"name": "new"})])
    assert states(database) == [("r1", "closed")]
    store(database, [make_run(24 * 41, [make_result(samples=[{"compile_count": 3}])], id="back")])
    assert states(database) == [("r1", "open"), ("back", "open")]


def test_a_crash_while_saving_loses_nothing(database, monkeypatch):
    for run in runs_of(STEP):
        add_run(database, run)
    with monkeypatch.context() as patch:
        patch.setattr(alert_analysis, "close_retired", lambda _: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            analyse_stale(database)
    assert states(database) == []
    analyse_stale(database)
    assert states(database) == [("r15", "open")]


def test_findings_that_a_rival_has_overtaken_are_not_saved(database, monkeypatch):
    runs = runs_of({"compile_count": [1, 2, 1]})
    store(database, runs[:1])
    add_run(database, runs[1])
    save = alert_analysis.save

    def overtaken(*arguments):
        monkeypatch.setattr(alert_analysis, "save", save)
        store(database, runs[2:])
        return save(*arguments)

    monkeypatch.setattr(alert_analysis, "save", overtaken)
    analyse_stale(database)
    assert states(database) == [("r1", "fixed")]


def test_several_writers_and_analysts_share_a_database(database, db_url, db):
    runs = runs_of({TIME: noisy((1, 20), (1.5, 20)), "dynamo_s": noisy((1, 20), (1.5, 20))})

    def upload(share):
        with closing(Database(db_url)) as own:
            store(own, runs[share::3], every=1)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(upload, range(3)))
    store(db, runs)
    assert outcome(database) == outcome(db)


def test_the_analyst_finds_what_was_left_and_what_arrives(db, new_database):
    runs = runs_of({TIME: STEP[TIME], "dynamo_s": STEP[TIME]})
    store(expected := new_database(), runs)
    add_run(db, runs[0])
    with analyst(db):
        for run in runs[1:]:
            add_run(db, run)
        wait_until(lambda: outcome(db) == outcome(expected))
    assert outcome(db) == outcome(expected)
