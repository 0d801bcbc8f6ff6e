import gzip
import json
import socket
import uuid
from concurrent.futures import ThreadPoolExecutor

import httpx
import psutil
import pytest

from tests.factories import make_document, make_result, make_run
from tests.serving import serving
from tracker.document import parse_run
from tracker.weight import MAX_RUN_BYTES

RUNS = "/api/v1/runs"
GZIP = {"Content-Encoding": "gzip"}


@pytest.fixture(scope="module")
def server(module_db_url):
    with serving(module_db_url) as started:
        yield started
        assert "Traceback" not in started.log


@pytest.fixture
def track():
    return uuid.uuid4().hex


def points(server, track, metric="compile_time_s"):
    (series,) = server.client.get("/api/v1/series", params={"track": track, "metric": metric}).json()["items"]
    return [
        (p["run"], p["value"]) for p in server.client.get(f"/api/v1/series/{series['id']}").json()["points"]
    ]


def test_a_run_is_stored_repeated_read_and_deleted(server):
    record = {
        "co_name": "f\0",
        "entire_frame_compile_time_s": 1.5,
        "unknown": [{"a": None}],
        "fail_type": None,
    }
    samples = [
        {"compiles": [record, record], "functions": {"f": 3}},
        {"status": "timeout", "stack": "here"},
        2.0,
    ]
    document = make_document(results=[make_result(samples=samples)], order="time", id="a.b:c+d@e")
    first, again = (server.client.post(RUNS, json=document) for _ in range(2))
    assert (first.status_code, first.json()) == (201, {"id": "a.b:c+d@e", "created": True})
    assert (again.status_code, again.json()["created"]) == (200, False)
    assert server.client.post(RUNS, json=document | {"track": "other"}).status_code == 409

    path = f"{RUNS}/a.b:c+d@e"
    returned = server.client.get(path).content
    assert parse_run(returned) == parse_run(json.dumps(document))
    assert server.client.post(RUNS, content=returned).status_code == 200
    assert [server.client.delete(path).status_code for _ in range(2)] == [204, 404]
    assert server.client.get(path).status_code == 404


def test_a_null_fact_does_not_make_another_document_but_true_for_1_does(server):
    document = make_document(results=[make_result(params={"n": 1})], machine={"name": "box", "rack": None})
    assert [server.client.post(RUNS, json=document).status_code for _ in range(2)] == [201, 200]
    other = document | {"results": [make_result(params={"n": True})]}
    assert server.client.post(RUNS, json=other).status_code == 409


def test_the_same_upload_8_times_at_once_stores_one_run(server, track):
    document = make_document(track=track)
    with ThreadPoolExecutor(8) as pool:
        statuses = pool.map(lambda _: server.client.post(RUNS, json=document).status_code, range(8))
        assert sorted(statuses) == [200] * 7 + [201]
    assert points(server, track) == [(document["id"], 1.0)]


def test_points_are_in_track_order_and_reruns_share_one(server, track):
    def run(name, hour, seconds, **fields):
        return make_run(hour, [make_result(samples=seconds)], id=f"{track}-{name}", track=track, **fields)

    commit = {"sha": "abc", "time": "2026-01-01T01:00:00Z"}
    server.upload(
        run("last", 9, [9.0]),
        run("rerun", 11, [2.0, 3.0], commit=commit),
        run("first", 0, [1.0]),
        run("middle", 10, [7.0], commit=commit),
    )
    assert points(server, track) == [
        (f"{track}-first", 1.0),
        (f"{track}-middle", 3.0),
        (f"{track}-last", 9.0),
    ]


def test_a_sweep_has_an_exponent_series_that_is_listed_only_when_asked_for(server, track):
    run = make_run(
        0, [make_result(params={"T": t}, samples=[t * t / 100]) for t in (8, 16, 32, 64)], track=track
    )
    server.upload(run)
    assert points(server, track, "compile_time_s_exponent_T") == [(run.id, pytest.approx(2, abs=0.05))]
    listed = server.client.get("/api/v1/series", params={"track": track}).json()["items"]
    assert [series["metric"] for series in listed] == ["compile_time_s"] * 4


@pytest.mark.parametrize("oldest_first", [False, True])
def test_cursors_walk_a_list(server, track, oldest_first):
    runs = [make_run(hour, track=track) for hour in range(5)]
    server.upload(*runs)
    query, seen = {"track": track, "limit": 2, "oldest_first": oldest_first}, []
    for _ in range(3):
        page = server.client.get(RUNS, params=query).json()
        seen += [item["id"] for item in page["items"]]
        query["cursor"] = page["next"]
    assert (seen, page["next"]) == ([run.id for run in runs][:: 1 if oldest_first else -1], None)


def with_sample(text):
    return json.dumps(
        make_document(id="bad", results=[make_result(), make_result("b", samples=["HERE"])])
    ).replace('{"metrics": {"compile_time_s": "HERE"}}', text)


BAD_BODIES = {
    "a list": ("[]", "object"),
    "empty": ("", "Invalid JSON"),
    "not UTF-8": (b'{"id": "\xff"}', "Invalid JSON"),
    "no machine": (json.dumps(make_document(id="bad", machine={})), "machine.name"),
    "NUL": (json.dumps(make_document(id="bad", track="a\0b")), "track"),
    "NaN": (with_sample('{"metrics": {"loss": NaN}}'), "results[1].samples[0].metrics.loss"),
    "infinity": (with_sample('{"metrics": {"loss": 1e999}}'), "results[1].samples[0].metrics.loss"),
    "text": (with_sample('{"metrics": {"loss": "1"}}'), "results[1].samples[0].metrics.loss"),
    "negative": (with_sample('{"metrics": {"graph_op_count": -1}}'), "graph_op_count"),
    "NaN in a compile": (with_sample('{"compiles": [{"x": [NaN]}]}'), "compiles[0]: x"),
    "surrogate": (with_sample('{"metrics": {"\\ud800": 1}}'), "Invalid JSON"),
    "nested": (with_sample(f'{{"compiles": [{{"x": {"[" * 50}{"]" * 50}}}]}}'), "x is nested"),
    "deeply nested": (with_sample("[" * 5000 + "]" * 5000), "recursion limit"),
    "many faults": (with_sample(",".join(["{}"] * 100_000)), "results[1].samples[0]"),
}


@pytest.mark.parametrize("kind", BAD_BODIES)
def test_bad_input_is_named_and_stores_nothing(server, kind):
    body, named = BAD_BODIES[kind]
    response = server.client.post(RUNS, content=body)
    assert response.status_code == 422
    assert named in response.json()["detail"]
    assert server.client.get(f"{RUNS}/bad").status_code == 404


@pytest.mark.parametrize(
    ("path", "status", "named"),
    [
        ("runs?limit=0", 422, "limit"),
        ("runs?cursor=x", 422, "cursor"),
        ("runs?track=%00", 422, "track"),
        ("runs/%00", 404, "no run"),
        ("series?metric=%00", 422, "metric"),
        (f"series/{10**30}", 404, "no series"),
    ],
)
def test_a_bad_query_is_named(server, path, status, named):
    response = server.client.get(f"/api/v1/{path}")
    assert (response.status_code, response.json()["detail"][: len(named)]) == (status, named)


def test_gzip_is_unpacked_and_its_faults_are_named(server):
    body = make_run().to_json()
    packed = gzip.compress(body[:50]) + gzip.compress(body[50:])
    assert "cut off" in server.client.post(RUNS, content=packed[:-4], headers=GZIP).json()["detail"]
    assert "says gzip" in server.client.post(RUNS, content=body, headers=GZIP).json()["detail"]
    assert server.client.post(RUNS, content=body, headers={"Content-Encoding": "br"}).status_code == 415
    assert server.client.post(RUNS, content=packed, headers=GZIP).status_code == 201


@pytest.mark.parametrize(
    ("unit", "named"),
    [
        (b" ", "128 MiB"),
        (b"{},", "objects"),
        (b'"a":0,', "in one object"),
        (b"{" + b"0," * 99, "fields and items"),
    ],
    ids=["spaces", "objects", "one wide object", "many items"],
)
def test_a_body_that_would_explode_is_refused_without_the_memory(server, unit, named):
    block = gzip.compress(unit * (2**20 // len(unit)))
    before = psutil.Process(server.process.pid).memory_info().rss
    response = server.client.post(RUNS, content=block * 4096, headers=GZIP)
    assert response.status_code == 413
    assert named in response.json()["detail"]
    assert psutil.Process(server.process.pid).memory_info().rss - before < 20 * 2**20


def test_a_declared_length_past_the_limit_is_refused_before_the_body(server):
    url = httpx.URL(server.url)
    head = f"POST {RUNS} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {server.token}\r\n"
    with socket.create_connection((url.host, url.port), timeout=60) as connection:
        connection.sendall(f"{head}Content-Length: {MAX_RUN_BYTES + 1}\r\n\r\n".encode())
        assert connection.recv(12) == b"HTTP/1.1 413"


def test_other_bodies_are_small(server):
    assert server.client.post("/api/v1/renames", json={"old": "x" * 2**17}).status_code == 413


def test_a_run_of_100_000_values_is_stored_while_other_requests_are_answered(server, track):
    samples = [{f"m{metric}": 1.0 + sample for metric in range(10)} for sample in range(20)]
    document = make_document(results=[make_result(f"w{n}", samples=samples) for n in range(500)], track=track)
    process = psutil.Process(server.process.pid)
    answered_meanwhile = 0
    with ThreadPoolExecutor(1) as pool:
        upload = pool.submit(server.client.post, RUNS, json=document)
        while not upload.done():
            server.client.get(RUNS, params={"limit": 1}).raise_for_status()
            answered_meanwhile += bool(process.children())
    assert upload.result().status_code == 201
    assert answered_meanwhile
    query = {"track": track, "workload": "w499", "metric": "m9"}
    (series,) = server.client.get("/api/v1/series", params=query).json()["items"]
    assert server.client.get(f"/api/v1/series/{series['id']}").json()["points"][0]["value"] == 10.5
    assert server.client.post(RUNS, json=document | {"track": "other"}).status_code == 409
