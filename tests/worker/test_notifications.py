import logging
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from tests.analysing import analyse_stale
from tests.factories import make_result, make_run
from tests.processes import wait_until
from tests.serving import serving
from tracker.alert_listings import AlertFilter, AlertPatch
from tracker.errors import InputError
from tracker.store import alerts, workers
from tracker.store.runs import add_run
from tracker.worker import notifications
from tracker.worker.backend import DatabaseBackend
from tracker.worker.notifier import NotificationSettings, Notifier
from tracker.worker_listings import Heartbeat, ScheduleReport

# One of Apprise's plugins imports it.
pytestmark = pytest.mark.filterwarnings("ignore:'imghdr' is deprecated:DeprecationWarning")


def history(after=2.0, days_ago=0, metric="compile_time_s", bad_points=4, **fields):
    """Twelve points at 1, and then the bad ones, an hour apart."""
    values = [1.0] * 12 + [after] * bad_points
    start = datetime.now(UTC) - timedelta(days=days_ago, hours=len(values))
    return [
        make_run(
            results=[make_result(samples=[{metric: value * (1 + wobble)} for wobble in (-0.001, 0, 0.001)])],
            started_at=start + timedelta(hours=hour),
            commit={"sha": f"{hour:07x}"},
            **fields,
        )
        for hour, value in enumerate(values)
    ]


def store(database, runs):
    for run in runs:
        add_run(database, run)
    analyse_stale(database)
    return runs


def rerun(run, value, **sample):
    samples = [{"metrics": {"compile_time_s": value + index / 1000}} | sample for index in range(5)]
    labels = run.model_dump(include={"commit"})
    return make_run(
        results=[make_result(samples=samples)], started_at=datetime.now(UTC), confirms=run.id, **labels
    )


def heartbeat(**fields):
    usual = dict.fromkeys(["environments", "workloads", "schedules", "jobs", "confirming", "errors"], ())
    return Heartbeat(
        **usual | {"name": "w", "machine": "box", "state": "running", "quiet_after": 60, "unsent": 0} | fields
    )


@pytest.fixture
def db_url(request, tmp_path):
    """PostgreSQL only where a test asks for it."""
    if getattr(request, "param", None) == "postgres":
        return request.getfixturevalue("new_postgres_database")()
    return f"sqlite:///{tmp_path}/ctrack.db"


on_both_databases = pytest.mark.parametrize("db_url", ["sqlite", "postgres"], indirect=True)


@pytest.fixture
def notify(database, webhook):
    """Each call is another process's turn."""
    backend = DatabaseBackend(database)

    def call(*hooks):
        Notifier(NotificationSettings(urls=[hook.url for hook in hooks or [webhook]])).send_due(
            backend, "http://x/"
        )
        return webhook.titles

    call.backend = backend
    return call


@on_both_databases
def test_an_alert_from_uploads_is_told_once_however_many_ask(database, notify, webhook):
    store(database, history())
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda _: notify(), range(6)))
    assert notify() == ["Regression on main: Compile time of rnn went from 1 s to 2 s (+100.0%)"]
    assert webhook.received[0]["message"].splitlines() == [
        "Since commit 000000c, after 000000b (main, box, default).",
        "No worker has measured it again.",
        "http://x/alerts?id=1",
    ]


def test_warnings_history_and_triaged_alerts_are_told_to_nobody(database, notify):
    store(database, history(track="triaged"))
    alerts.update_alert(database, 1, AlertPatch(state="expected"))
    store(database, history(1.03, metric="python_calls", track="warned") + history(days_ago=60, track="old"))
    assert alerts.count_alerts(database, AlertFilter(state=["open"])) == 2
    assert notify() == []


def test_many_alerts_at_once_make_one_summary(database, notify, webhook, monkeypatch):
    monkeypatch.setattr(notifications, "_MOST_MESSAGES", 2)
    store(database, [run for track in "abc" for run in history(track=track)])
    assert notify() == ["3 regressions and faults at once"]
    assert webhook.received[0]["message"].count("- Regression on") == 3
    store(database, history(track="d"))
    assert len(notify()) == 1
    monkeypatch.setattr(notifications, "_WINDOW", timedelta(0))
    assert notify()[1].startswith("Regression on d")


@on_both_databases
def test_a_time_regression_waits_for_its_confirmation(database, notify, webhook):
    backend, runs = notify.backend, history()
    backend.send_heartbeat(heartbeat(confirming=[runs[-1].id]))
    store(database, runs)
    review = backend.review(runs[-1].id)
    assert (review.confirm, review.bisect, notify()) == (list(runs[-1].cases()), [], [])

    [disturbed] = store(database, [rerun(runs[-1], 2.0, under_load=True)])
    assert backend.review(disturbed.id).bisect == [] and alerts.get_alert(database, 1).confirmed_by is None

    [again] = store(database, [rerun(runs[-1], 2.0)])
    review = backend.review(again.id)
    assert (review.confirm, [(s.good, s.bad) for s in review.bisect]) == ([], [("000000b", "000000c")])
    assert alerts.get_alert(database, 1).confirmed_by == again.id
    assert len(notify()) == 1 and "Measured again" in webhook.received[0]["message"]


def test_a_slow_run_is_measured_again_before_an_alert_opens_and_can_be_outvoted(database, notify):
    runs = store(database, history(bad_points=1))
    assert notify.backend.review(runs[-2].id).confirm == []
    assert notify.backend.review(runs[-1].id).confirm == list(runs[-1].cases())
    [again] = store(database, [rerun(runs[-1], 1.0)])
    assert notify.backend.review(again.id).confirm == []
    assert (alerts.count_alerts(database, AlertFilter()), notify()) == (0, [])


def test_samples_under_load_raise_no_alert_and_no_suspicion(database, notify):
    runs = history(bad_points=6)
    for run in runs[12:]:
        for sample in run.results[0].samples:
            sample.under_load = True
    store(database, runs)
    assert notify.backend.review(runs[12].id).confirm == []
    assert alerts.count_alerts(database, AlertFilter()) == 0


def test_a_worker_that_dies_while_confirming_holds_nothing_back(database, notify):
    runs = store(database, history())
    notify.backend.send_heartbeat(heartbeat(confirming=[runs[-1].id], quiet_after=0.01))
    time.sleep(0.02)
    assert [title[:18] for title in notify()] == ["The worker w (box)", "Regression on main"]
    assert len(notify()) == 2


def test_silence_is_told_once_each_time_but_not_if_the_listener_was_down(database, notify):
    now = datetime.now(UTC)
    workers.save_heartbeat(database, heartbeat(), now - timedelta(hours=1))
    assert workers.list_workers(database, now)[0].quiet and notify() == []
    for count in (1, 2):
        notify.backend.send_heartbeat(heartbeat(quiet_after=0.01))
        time.sleep(0.02)
        assert notify() == notify() == ["The worker w (box) has gone quiet"] * count
    notify.backend.send_heartbeat(heartbeat(quiet_after=0.01, state="finished"))
    time.sleep(0.02)
    assert len(notify()) == 2


def test_an_overdue_schedule_is_told_once_until_it_is_done_again(notify):
    now = datetime.now(UTC)

    def report(done_hours_ago, overdue_in_hours):
        times = {
            "last_done_at": now - timedelta(hours=done_hours_ago),
            "overdue_at": now + timedelta(hours=overdue_in_hours),
        }
        schedule = ScheduleReport(
            name="rnn", digest="d", cron="c", timezone="UTC", next_at=now, error=None, **times
        )
        notify.backend.send_heartbeat(heartbeat(schedules=[schedule]))
        return notify()

    assert report(50, 1) == []
    assert report(50, -1) == report(50, -2) == ["The schedule rnn of w is overdue"]
    assert len(report(10, -1)) == 2


@on_both_databases
def test_a_target_that_is_down_gets_it_later_and_the_other_only_once(
    database, new_webhook, monkeypatch, caplog
):
    monkeypatch.setattr(notifications, "_RETRY_AFTER", timedelta(0))
    caplog.set_level(logging.DEBUG)
    first, second, backend = new_webhook(), new_webhook(), DatabaseBackend(database)
    monkeypatch.setenv("CTRACK_NOTIFY", second.url)
    notifier = Notifier(NotificationSettings(urls=[first.url]))
    store(database, history())
    first.status = second.status = 503
    notifier.send_due(backend, "http://x")
    first.status = 200
    notifier.send_due(backend, "http://x")
    assert (len(first.received), len(second.received), notifier.failing) == (1, 0, {"CTRACK_NOTIFY[0]"})
    second.status = 200
    for _ in range(2):
        notifier.send_due(backend, "http://x")
        notifier.send_owed()
    assert first.received == second.received and len(first.received) == 1
    assert "Could not notify notifications.urls[0]" in caplog.text and first.secret not in caplog.text


def test_a_bad_url_is_named_by_its_key_alone(caplog):
    with pytest.raises(InputError) as refusal:
        Notifier(NotificationSettings(urls=["slak://s3cr3t"]))
    assert str(refusal.value) == "notifications.urls[0]: not a URL that Apprise can send to"
    assert "s3cr3t" not in caplog.text


def test_two_servers_and_a_restart_send_one_notification(tmp_path, webhook):
    (config := tmp_path / "ctrack.toml").write_text(webhook.section)
    arguments = f"sqlite:///{tmp_path}/ctrack.db", "--config", config
    with serving(*arguments) as one, serving(*arguments):
        one.upload(*history())
        wait_until(lambda: webhook.received)
    with serving(*arguments) as again:
        again.upload(*history(track="next"))
        wait_until(lambda: webhook.received[1:])
        assert webhook.secret not in again.log
    links = [message["message"].splitlines()[-1] for message in webhook.received]
    assert links == [f"https://ctrack.example/alerts?id={number}" for number in (1, 2)]


def test_a_rerun_that_is_as_slow_opens_the_alert_at_once(database, notify):
    runs = store(database, history(bad_points=1))
    [again] = store(database, [rerun(runs[-1], 2.0)])
    assert [suspect.bad for suspect in notify.backend.review(again.id).bisect] == [runs[-1].commit.sha]
    assert (alerts.get_alert(database, 1).confirmed_by, len(notify())) == (again.id, 1)
