import gzip
import json
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from tests.factories import make_document
from tests.logs import glog, log_line, metric_by_sample, trace_line
from tests.serving import new_token, serving
from tracker.document import parse_run

IMPORTS = "/api/v1/imports"


@pytest.fixture(scope="module")
def importing(module_db_url):
    with serving(module_db_url) as s:
        yield s
        assert "Traceback" not in s.log


def run_ids(server):
    return {run["id"] for run in server.client.get("/api/v1/runs").json()["items"]}


@contextmanager
def unfinished_upload(server, begun):
    """Promises a gigabyte and sends only the beginning."""
    url = server.client.base_url
    head = f"POST {IMPORTS} HTTP/1.1\r\nHost: {url.host}\r\nAuthorization: Bearer {server.token}\r\n"
    with socket.create_connection((url.host, url.port), timeout=60) as connection:
        connection.sendall(f"{head}Content-Length: {10**9}\r\n\r\n".encode() + begun)
        yield connection


def test_a_log_is_stored_once_however_it_is_sent(importing):
    log = log_line() * 2 + log_line()[:-9]
    query = {"workload": "bert", "device": "cuda", "commit": "abc", "commit-time": "2023-11-01T00:00:00Z"}
    ways = [(log, {}), (gzip.compress(log), {}), (gzip.compress(log), {"Content-Encoding": "gzip"})] * 3
    with ThreadPoolExecutor(len(ways)) as pool:
        sent = [
            pool.submit(importing.client.post, IMPORTS, params=query, content=c, headers=h) for c, h in ways
        ]
    answers = [future.result() for future in sent]
    assert sorted(answer.status_code for answer in answers) == [200] * 8 + [201]
    (run_id,) = {answer.json()["id"] for answer in answers}
    assert "cut off in line 3" in answers[0].json()["notes"][0]
    run = parse_run(importing.client.get(f"/api/v1/runs/{run_id}").content)
    assert (run.results[0].workload, run.results[0].device, metric_by_sample(run)) == ("bert", "cuda", [2])
    assert (run.commit.time.day, run.machine.name, run.environment.torch) == (1, "unknown", None)


def test_a_long_trace_comes_back_whole(importing, ctrack):
    dumps = ['{"a": 1}', '{"a": 2}']
    trace = b"".join(
        trace_line(1 + n % 2, guard_count=n, dynamo_config=dumps[n // 1100]) for n in range(1111)
    )
    uploaded = importing.client.post(IMPORTS, content=trace).json()["id"]
    options = ["--json", "--track", "other", "--server", importing.url]
    done = ctrack("import", "-", *options, input=trace.decode(), env={"CTRACK_TOKEN": importing.token})
    for run_id in (uploaded, parse_run(done.stdout).id):
        run = parse_run(importing.client.get(f"/api/v1/runs/{run_id}").content)
        even, odd = (sample.compiles for sample in run.results[0].samples)
        assert [record["guard_count"] for record in even + odd] == [*range(0, 1111, 2), *range(1, 1111, 2)]
        assert [run.configs[record["dynamo_config"]] for record in (even[0], odd[-1])] == dumps


@pytest.mark.parametrize(
    ("query", "body", "cause"),
    [
        ({}, b"", "empty"),
        ({}, log_line(glog()), "date"),
        ({}, trace_line() + trace_line(graph_op_count=-1), "line 2: graph_op_count"),
        ({}, log_line(deep=json.loads("[" * 50 + "]" * 50)), "nested"),
        ({}, log_line(pytorch_version="2\0"), "environment.torch"),
        ({}, b"\x1f\x8bnot gzip at all", "gzip"),
        ({"workload": "a\0"}, log_line(), "workload"),
        ({"cache": "tepid"}, log_line(), "cache"),
        ({"date": "yesterday"}, log_line(), "date"),
        ({"commit_time": "2024-01-01"}, log_line(), "commit_time"),
        ({"wrokload": "a"}, log_line(), "wrokload"),
        ({"order": "version", "track": "releases"}, log_line(), "environment.torch"),
        ({}, json.dumps(make_document()).encode() + b'\n{"id": "x"}', "line 2"),
    ],
)
def test_bad_input_names_its_cause_and_stores_nothing(importing, query, body, cause):
    before = run_ids(importing)
    response = importing.client.post(IMPORTS, params=query, content=body)
    assert response.status_code == 422
    assert cause in response.json()["detail"]
    assert run_ids(importing) == before


def test_a_conflict_takes_back_the_runs_before_it(importing):
    first, second = make_document(1), make_document(2)
    assert importing.client.post(IMPORTS, content=json.dumps(first)).status_code == 201
    body = f"{json.dumps(second)}\n{json.dumps(first | {'track': 'other'})}\n"
    assert importing.client.post(IMPORTS, content=body).status_code == 409
    assert run_ids(importing) & {first["id"], second["id"]} == {first["id"]}


@pytest.mark.parametrize(
    "begun", [lambda: b"x" * 17 * 2**20, lambda: gzip.compress(b"\n" * 2**20) * 200], ids=["line", "bomb"]
)
def test_an_endless_line_or_a_bomb_is_refused_before_its_end(importing, begun):
    with unfinished_upload(importing, begun()) as connection:
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


def test_an_unfinished_upload_holds_up_nobody_and_stores_nothing(importing):
    before = run_ids(importing)
    with unfinished_upload(importing, trace_line() * 2000):
        other = importing.client.post(IMPORTS, content=trace_line(co_name="other"))
    assert run_ids(importing) == before | {other.json()["id"]}


def test_a_read_only_token_cannot_import(importing):
    headers = {"Authorization": f"Bearer {new_token(importing.db_url, read_only=True)}"}
    assert importing.client.post(IMPORTS, content=log_line(), headers=headers).status_code == 403


def test_the_command_sends_to_a_server(importing, ctrack):
    def send():
        given = {"env": {"CTRACK_TOKEN": importing.token}, "input": log_line(co_name="sent").decode()}
        return ctrack("import", "-", "--server", importing.url, **given).stdout

    assert send().startswith("Stored run")
    assert send().startswith("Already stored")
