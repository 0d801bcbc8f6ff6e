import pytest

from tests.alerts.histories import runs_of
from tests.processes import wait_until
from tests.serving import new_token, serving

ALERTS = "/api/v1/alerts"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    metrics = {
        ("a", "compile_count"): [1, 2, 1, 1, 1],
        ("b", "graph_op_count"): [50, 50, 50, 99, 99],
        ("c", "graph_break_count"): [4, 4, 4, 4, 5],
    }
    with serving(f"sqlite:///{tmp_path_factory.mktemp('alerts')}/ctrack.db") as running:
        running.upload(*runs_of(metrics))
        wait_until(lambda: len(listed(running)) >= 3)
        yield running


def listed(server, **query):
    return server.client.get(ALERTS, params=query).raise_for_status().json()["items"]


def test_uploads_raise_alerts(server):
    alert = listed(server)[0]
    assert (alert["run"], alert["severity"], alert["state"]) == ("r4", "regression", "open")
    expected = {"workload": "c", "params": {}, "metric": "graph_break_count", "before": 4, "after": 5}
    assert expected.items() <= alert["changes"][0].items()
    assert server.client.get(f"{ALERTS}/{alert['id']}").json() == alert


@pytest.mark.parametrize(
    ("query", "runs"),
    [
        ({"order": "worst"}, ["r1", "r4", "r3"]),
        ({"state": "fixed"}, ["r1"]),
        ({"still_worse": True, "severity": "regression"}, ["r4"]),
        ({"workload": "b", "track": "main", "machine": "box"}, ["r3"]),
        ({"run": "r3"}, ["r3"]),
        ({"since": "2026-01-01T02:00:00", "until": "2026-01-01T04:30:00+01:00"}, ["r3"]),
        ({"since": "0001-01-01T00:00:00+14:00", "track": "other"}, []),
    ],
)
def test_filters(server, query, runs):
    assert [alert["run"] for alert in listed(server, **query)] == runs


@pytest.mark.parametrize("order", ["newest", "worst"])
def test_pages_add_up_to_the_list(server, order):
    first = server.client.get(ALERTS, params={"order": order, "limit": 2}).json()
    assert first["items"] + listed(server, order=order, cursor=first["next"]) == listed(server, order=order)


def test_a_patch_changes_only_what_it_names(server):
    def patch(**fields):
        alert = server.client.patch(path, json=fields).raise_for_status().json()
        return alert["state"], alert["note"], alert["link"]

    path = f"{ALERTS}/{listed(server, run='r3')[0]['id']}"
    assert patch(state="acknowledged", note="<b>\nwhy") == ("acknowledged", "<b>\nwhy", None)
    assert patch(link=" https://example.org/1 ") == ("acknowledged", "<b>\nwhy", "https://example.org/1")
    assert patch(state="open", note=None, link="") == ("open", None, None)


@pytest.mark.parametrize(
    "body",
    [
        {"state": "withdrawn"},
        {"link": "javascript:alert(1)"},
        {"link": "//example.org"},
        {"link": "https://example.org/\nx"},
        {"link": "http://["},
        {"note": "a\0b"},
        {"note": "x" * 10_001},
        {"notes": "misspelt"},
    ],
)
def test_a_bad_patch_names_its_field(server, body):
    response = server.client.patch(f"{ALERTS}/1", json=body)
    assert response.status_code == 422
    assert next(iter(body)) in response.text


def test_unknown_alerts_and_readers_are_refused(server):
    assert [server.client.patch(f"{ALERTS}/{id}", json={}).status_code for id in (99, 2**70)] == [404, 404]
    reader = {"Authorization": f"Bearer {new_token(server.db_url, read_only=True)}"}
    assert server.client.patch(f"{ALERTS}/1", json={"note": "x"}, headers=reader).status_code == 403
