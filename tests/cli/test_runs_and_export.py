import csv
import io
import json
from contextlib import closing

import pytest

from tests.factories import make_result, make_run
from tests.serving import serving
from tracker.local import LocalBackend


@pytest.fixture
def stored(tmp_path):
    """Puts runs in the database that commands use by default."""

    def store(*runs):
        with closing(LocalBackend(f"sqlite:///{tmp_path}/ctrack.db")) as backend:
            for run in runs:
                backend.add_run(run)

    return store


def test_runs_lists_whole_ids_and_users_text_as_text(stored, ctrack):
    odd = make_run(1, [make_result("[red]x\x9b2J", samples=[{"status": "oom"}])], id="i" * 128, track="pr-1")
    stored(make_run(0, id="old", commit={"sha": "abcdef0123456789"}), odd)
    listed = ctrack("runs", env={"COLUMNS": "40"}).stdout.splitlines()
    assert [line.split()[0] for line in listed] == ["Run", odd.id, "old"]
    assert listed[1].endswith("1 (1 failed)  [red]x\\x9b2J")
    assert json.loads(ctrack("runs", "--commit", "abcdef0123", "--json").stdout)["id"] == "old"
    assert "--limit 0" in ctrack("runs", "--limit", 1).stderr
    assert "track: " in ctrack("runs", "--track", "", status=2).stderr


def test_runs_names_the_torch_version_once(stored, ctrack):
    for hour, name in enumerate(("nightly", "2.7.1")):
        stored(make_run(hour, environment={"name": name, "torch": "2.7.1"}))
    _, release, nightly = ctrack("runs").stdout.splitlines()
    assert release.count("2.7.1") == 1
    assert "nightly (2.7.1)" in nightly


def test_delete_removes_nothing_if_an_id_is_mistyped_and_rename_merges(stored, ctrack):
    stored(*(make_run(hour, id=f"r{hour}", machine={"name": f"m{hour}"}) for hour in range(3)))
    assert "'r9'" in ctrack("delete", "r0", "r9", status=2).stderr
    ctrack("delete", "r0")
    assert "in 1 run." in ctrack("rename", "machine", "m1", "m2").stdout
    listed = map(json.loads, ctrack("runs", "--json").stdout.splitlines())
    assert [(run["id"], run["machine"]) for run in listed] == [("r2", "m2"), ("r1", "m2")]


def test_csv_has_a_row_a_value_and_no_formula(stored, ctrack):
    samples = [{"compile_time_s": 1.5, "@loss": -2}, {"status": "timeout"}]
    stored(make_run(0, [make_result('=SUM(1,"é")', {"T": 16}, samples)], track=" +1", machine={"name": "-m"}))
    output = ctrack("export", "--format", "csv", env={"PYTHONIOENCODING": "ascii"}).stdout
    rows = list(csv.DictReader(io.StringIO(output)))
    assert [(row["sample"], row["status"], row["metric"], row["value"]) for row in rows] == [
        ("1", "ok", "compile_time_s", "1.5"),
        ("1", "ok", "'@loss", "-2.0"),
        ("2", "timeout", "", ""),
    ]
    assert [rows[0][name] for name in ("workload", "track", "machine")] == ['\'=SUM(1,"é")', "' +1", "'-m"]
    assert json.loads(rows[0]["params"]) == {"T": 16}


def test_export_and_import_carry_runs_and_triage_to_a_server_and_back(stored, ctrack, db_url, tmp_path):
    record = {"entire_frame_compile_time_s": 1.0, "dynamo_config": '{"a": 1}', "text": "two\nlines\u2028"}
    detailed = make_run(-1, [make_result(samples=[{"compiles": [record]}])], track="torch", order="version")
    stepping = [make_run(h, [make_result(samples=[{"graph_break_count": int(h > 100)}])]) for h in range(110)]
    stored(detailed, *stepping)
    with serving(f"sqlite:///{tmp_path}/ctrack.db") as source:
        (alert,) = source.client.get("/api/v1/alerts").json()["items"]
        triage = {"state": "expected", "note": "a new branch"}
        source.client.patch(f"/api/v1/alerts/{alert['id']}", json=triage).raise_for_status()
    exported = ctrack("export").stdout
    lines = [json.loads(line) for line in exported.split("\n")[:-1]]
    assert [line.get("id") for line in lines] == [run.id for run in (detailed, *stepping)] + [None]
    assert lines[-1].items() >= triage.items()

    with serving(db_url.replace("ctrack.db", "target.db")) as target:
        remote = {"CTRACK_SERVER": target.url, "CTRACK_TOKEN": target.token}
        ctrack("import", "-", input=exported, env=remote)
        assert ctrack("export", env=remote).stdout == exported
