import gzip
import json
import shutil
import subprocess

from tests.factories import make_document, make_result
from tests.logs import log_line, metric_by_sample, trace_line
from tracker.backend import open_backend
from tracker.document import parse_run
from tracker.listings import RunFilter


def printed_runs(done):
    return [parse_run(line) for line in done.stdout.splitlines()]


def test_a_trace_directory_is_one_run_with_a_sample_a_process(ctrack, written, tmp_path, db_url):
    directory = shutil.copytree(written.trace_directory, tmp_path / "nightly")
    (trace,) = directory.iterdir()
    (directory / "dedicated_log_torch_trace_rank_1_x.log.gz").write_bytes(gzip.compress(trace.read_bytes()))
    (directory / "empty.log").touch()
    (directory / "notes.txt").write_text("nothing\n")
    done = ctrack("import", "nightly", "--json", "--db", db_url)
    (run,) = printed_runs(done)
    assert (run.results[0].workload, metric_by_sample(run)) == ("nightly", [5, 5])
    assert "passed over 2 files" in done.stderr

    ctrack("rename", "workload", "nightly", "renamed", "--db", db_url)
    again = ctrack("import", *directory.glob("dedicated*"), "--db", db_url)
    assert again.stdout.startswith(f"Already stored: run {run.id}")
    with open_backend(db_url) as backend:
        assert len(backend.list_runs(RunFilter()).items) == 1
        assert backend.get_run(run.id).results[0].samples == run.results[0].samples


def test_nothing_comes_from_the_importing_machine_or_from_git(ctrack, tmp_path):
    subprocess.run(["git", "init", "-q", "-b", "feature", tmp_path], check=True)
    (run,) = printed_runs(ctrack("import", "-", "--json", input=log_line().decode()))
    assert (run.track, run.commit, run.machine.name, run.started_at.year) == ("main", None, "unknown", 2023)
    assert (run.environment.torch, run.environment.python, run.results[0].workload) == (None, None, "model")


def test_options_and_a_pull_request_label_a_log_but_no_document(ctrack, tmp_path):
    (tmp_path / "bert.log.gz").write_bytes(gzip.compress(log_line()))
    (tmp_path / "run.json").write_text(json.dumps(make_document()))
    options = ["--torch", "2.1.2", "--machine", "a100", "--commit", "abc", "--commit-time", "2023-11-01"]
    done = ctrack(
        "import", "bert.log.gz", "run.json", "--json", *options, env={"GITHUB_REF": "refs/pull/7/merge"}
    )
    log, document = printed_runs(done)
    assert (log.results[0].workload, log.environment.torch, log.machine.name) == ("bert", "2.1.2", "a100")
    assert (log.track, document.track, log.commit.time.day) == ("pr-7", "main", 1)


def test_a_bad_file_stores_nothing_and_stops_no_other(ctrack, tmp_path):
    (tmp_path / "bad\x1b[31m.jsonl").write_text(json.dumps(make_document()) + '\n{"id": "x"}\n')
    (tmp_path / "good.log").write_bytes(trace_line())
    done = ctrack("import", "bad\x1b[31m.jsonl", "good.log", status=2)
    assert "bad\\x1b[31m.jsonl: line 2: started_at" in done.stderr
    assert [run["workloads"] for run in map(json.loads, ctrack("runs", "--json").stdout.splitlines())] == [
        ["good"]
    ]


def test_bad_usage_leaves_no_database(ctrack, tmp_path):
    (tmp_path / "empty").mkdir()
    assert "no such file" in ctrack("import", "missing.log", status=2).stderr
    assert "holds no file" in ctrack("import", "empty", status=2).stderr
    assert "date" in ctrack("import", "empty", "--date", "01/02/2024", status=2).stderr
    assert not (tmp_path / "ctrack.db").exists()


def test_piped_input_is_saved_if_it_cannot_be_stored(ctrack, tmp_path):
    done = ctrack("import", "-", "--db", "sqlite:////proc/none/x.db", input=log_line().decode(), status=3)
    (saved,) = tmp_path.glob("ctrack-run-*.json")
    assert f"ctrack import {saved}" in done.stderr
    assert metric_by_sample(parse_run(saved.read_bytes())) == [1]


def test_an_export_restores_runs_and_triage(ctrack, tmp_path, db_url):
    from tracker.alert_listings import AlertFilter, AlertPatch
    from tracker.store import alerts

    counts = [{"compile_count": 1 + (hour >= 10)} for hour in range(20)]
    lines = [
        json.dumps(make_document(hour, [make_result(samples=[count])])) for hour, count in enumerate(counts)
    ]
    ctrack("import", "-", input="\n".join(lines))
    with open_backend(f"sqlite:///{tmp_path}/ctrack.db") as backend:
        (alert,) = alerts.list_alerts(backend.database, AlertFilter()).items
        alerts.update_alert(backend.database, alert.id, AlertPatch(state="expected", note="a new graph"))
    exported = ctrack("export").stdout
    assert "a new graph" in exported
    assert "triage of 1 alert" in ctrack("import", "-", "--db", db_url, input=exported).stdout
    assert ctrack("export", "--db", db_url).stdout == exported
