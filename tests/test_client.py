import gc
import json
import shlex
import threading
import weakref
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.factories import make_result, make_run
from tests.serving import new_token, serving
from tracker.backend import all_runs, open_backend
from tracker.client import ATTEMPTS, Client
from tracker.delivery import deliver
from tracker.document import parse_run
from tracker.errors import ConflictError, InputError, NotFoundError, TrackerError
from tracker.listings import Renaming, RunFilter

STORED = (201, {}, '{"id": "x", "created": true}')
HANG_UP = None


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving(f"sqlite:///{tmp_path_factory.mktemp('client')}/ctrack.db") as started:
        yield started


@pytest.fixture
def waits(monkeypatch):
    waited = []
    monkeypatch.setattr("tenacity.nap.time", type("Clock", (), {"sleep": staticmethod(waited.append)}))
    return waited


@contextmanager
def answering(*answers):
    """A client of a stand-in for a failing proxy, which gives these answers in turn; and those left."""
    left = list(answers)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if answer := left.pop(0):
                status, headers, body = answer
                self.send_response_only(status)
                for header in headers.items():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(body.encode())

        do_DELETE = do_POST

    with HTTPServer(("127.0.0.1", 0), Handler) as proxy:
        threading.Thread(target=proxy.serve_forever, args=(0.01,)).start()
        try:
            with closing(Client(f"http://127.0.0.1:{proxy.server_port}", "token")) as client:
                yield client, left
        finally:
            proxy.shutdown()


@pytest.mark.parametrize("remote", [False, True])
def test_a_server_and_a_database_behave_alike(server, tmp_path, monkeypatch, remote):
    monkeypatch.setenv("CTRACK_TOKEN", f"{server.token}\r\n")
    where = {"server": f"{server.url}/api/v1/"} if remote else {"db": f"sqlite:///{tmp_path}/ctrack.db"}
    sample = {"compiles": [{"entire_frame_compile_time_s": 1.0, "note": "long enough for gzip " * 5000}]}
    track = "a&b=c/é #1"
    runs = [
        make_run(h, [make_result(samples=[sample])], track=track, order="time", id=f"r+{h}") for h in range(3)
    ]
    with open_backend(**where) as backend:
        assert [backend.add_run(run) for run in (*runs, runs[0])] == [True, True, True, False]
        assert [run.id for run in all_runs(backend, RunFilter(track=track, limit=2))] == ["r+2", "r+1", "r+0"]
        assert backend.get_run("r+0") == backend.get_run("r+0", runs[0].cases().keys()) == runs[0]
        assert backend.get_run("r+0", details=False).results[0].samples[0].compiles == []
        assert parse_run(b"".join(backend.get_document("r+0"))) == runs[0]
        assert [run.id for run in backend.list_runs(RunFilter(track=track, following="r+1")).items] == ["r+0"]
        with pytest.raises(NotFoundError, match="following"):
            backend.list_runs(RunFilter(track="other", following="r+1"))
        several = make_run(
            results=[make_result("a&é", {"n": n}, [sample]) for n in range(3)], track="several"
        )
        backend.add_run(several)
        keys, absent = (
            list(several.cases()),
            [runs[0].results[0].key._replace(mode=f"{n}") for n in range(500)],
        )
        for cases, compiles in (([], [0, 0, 0]), (keys[1:2], [0, 1, 0]), (keys + absent, [1, 1, 1])):
            assert [
                len(r.samples[0].compiles) for r in backend.get_run(several.id, cases).results
            ] == compiles
        with pytest.raises(ConflictError, match="other content"):
            backend.add_run(make_run(id="r+0"))
        with pytest.raises(InputError, match="ordered by time"):
            backend.add_run(make_run(track=track, order="version"))
        assert backend.rename(Renaming(kind="workload", old="rnn", new="lstm")) == 3
        backend.delete_run("r+0")
        for missing in ("r+0", "../series", "", "r+1?x"):
            with pytest.raises(NotFoundError, match="no run has the id"):
                backend.get_run(missing)


def test_an_answer_is_freed_without_the_cycle_collector():
    """Or an export would hold hundreds of documents at a time."""
    with answering(STORED) as (client, _):
        gc.disable()
        try:
            answer = weakref.ref(client._send("POST", "/runs", content=b"{}"))
            assert answer() is None
        finally:
            gc.enable()


def test_it_backs_off_until_the_server_is_back(waits):
    with answering((502, {}, "<html>"), HANG_UP, (429, {"Retry-After": "9"}, ""), STORED) as (client, _):
        assert client.add_run(make_run())
    assert 0.5 <= waits[0] < 1 <= waits[1] < 2 and waits[2] == 9


def test_a_delete_that_may_have_happened_is_not_repeated(waits):
    with answering((503, {}, ""), HANG_UP, (404, {}, "")) as (client, left):
        with pytest.raises(TrackerError, match="may have been done"):
            client.delete_run("x")
        assert len(left) == 1


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ((200, {}, "<html>Sign in</html>"), "did not answer as a ctrack server"),
        ((302, {"Location": "/login?key=secret"}, ""), r"redirects to \S+/login;"),
        ((413, {}, "<html>"), "a proxy limits"),
        ((404, {}, '{"detail": "Not Found"}'), "the server's address"),
    ],
)
def test_a_strangers_answer_never_passes_for_success(waits, answer, message):
    with answering(answer) as (client, _), pytest.raises(TrackerError, match=message):
        client.add_run(make_run())
    assert waits == []


def test_a_refused_token_is_not_retried_or_shown(server, waits):
    for token, cause in [(None, "token is needed"), (new_token(server.db_url, read_only=True), "read-only")]:
        with closing(Client(server.url, token)) as client, pytest.raises(TrackerError, match=cause) as raised:
            client.add_run(make_run())
        assert "CTRACK_TOKEN" in str(raised.value) and "ctrack_" not in str(raised.value)
    assert waits == []


@pytest.mark.parametrize(
    "url", ["ctrack.test", "ftp://ctrack.test", "http://me:secret@ctrack.test", "http://h:port", " "]
)
def test_a_bad_url_says_what_a_good_one_is(url):
    with pytest.raises(InputError, match="--server is a URL") as raised:
        Client(url, None)
    assert "secret" not in str(raised.value)


def test_a_run_that_cannot_be_sent_is_saved_and_the_message_sends_it_later(
    ctrack, tmp_path, monkeypatch, waits
):
    monkeypatch.chdir(tmp_path)
    db_url, run = f"sqlite:///{tmp_path}/server.db", make_run()
    with serving(db_url) as stopped:
        monkeypatch.setenv("CTRACK_TOKEN", stopped.token)
    with pytest.raises(TrackerError, match=f"Gave up after {ATTEMPTS} tries") as raised:
        deliver(run, None, stopped.url)
    assert len(waits) == ATTEMPTS - 1 and stopped.token not in str(raised.value)
    with serving(db_url, port=stopped.url.rpartition(":")[2]):
        ctrack(*shlex.split(str(raised.value).partition("later with: ctrack")[2]))
        assert json.loads(ctrack("runs", "--json", "--server", stopped.url).stdout)["id"] == run.id
