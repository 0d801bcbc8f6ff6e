"""Short versions of the `crashes` and `fuzzing` benchmarks, and what else a server must survive."""

import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import httpx
import pytest
from sqlalchemy import text

from tests.crashing import kill_during_uploads
from tests.factories import make_document
from tests.fuzzing import fuzz
from tests.serving import serving
from tracker.store.database import Database


def test_kill_9_loses_no_acknowledged_run_and_leaves_no_partial_one(db_url):
    outcome = kill_during_uploads(db_url, kills=2)
    assert (outcome.lost, outcome.partial) == ([], [])
    assert outcome.acknowledged and outcome.cut_off


def test_schemathesis_finds_no_server_error(new_postgres_database):
    """On PostgreSQL, which refuses more values than SQLite does."""
    with serving(new_postgres_database()) as server:
        done = fuzz(server, examples=10, phases="fuzzing")
        assert done.returncode == 0, done.stdout
        assert "Traceback" not in server.log


def test_servers_start_together_and_share_runs_links_and_cookies(db_url):
    document = make_document()
    with ExitStack() as stack, ThreadPoolExecutor(8) as pool:
        servers = list(pool.map(lambda _: stack.enter_context(serving(db_url)), range(2)))
        uploads = pool.map(lambda server: server.client.post("/api/v1/runs", json=document), servers * 4)
        assert sorted(response.status_code for response in uploads) == [200] * 7 + [201]

        path = servers[0].sign_in_link.removeprefix(servers[0].url)
        visits = list(pool.map(lambda server: httpx.get(server.url + path), servers * 4))
        assert sorted(response.status_code for response in visits) == [303] + [401] * 7

        (cookie,) = [visit.headers["set-cookie"].partition(";")[0] for visit in visits if visit.is_redirect]
        balanced = {"Cookie": f"ctrack={cookie.partition('=')[2]}", "Host": "ctrack.test"}
        for server in servers:
            assert len(httpx.get(f"{server.url}/api/v1/runs", headers=balanced).json()["items"]) == 1


def test_the_server_outlives_its_connections_to_postgresql(new_postgres_database):
    with serving(url := new_postgres_database()) as server:
        assert server.client.post("/api/v1/runs", json=make_document()).status_code == 201
        database = Database(url)
        with database.read() as connection:
            others = "datname = current_database() AND pid != pg_backend_pid()"
            ended = connection.scalars(
                text(f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {others}")
            )
            assert any(ended.all())
        database.close()
        statuses = [server.client.post("/api/v1/runs", json=make_document()).status_code for _ in range(2)]
        assert statuses in ([201, 201], [503, 201])


def test_a_broken_database_gives_503_and_is_not_named_to_strangers(tmp_path):
    with serving(f"sqlite:///{tmp_path}/private.db", "--public-read") as server:
        with closing(Database(server.db_url)) as database, database.write() as connection:
            connection.execute(text("ALTER TABLE runs RENAME TO gone"))
            connection.execute(text("DROP TABLE sign_ins"))
        stranger = {"Cookie": "ctrack=x", "Host": "ctrack.test"}
        for path, headers in [("/api/v1/runs", {}), ("/api/v1/runs", stranger), ("/runs", stranger)]:
            response = httpx.get(server.url + path, headers=headers)
            assert response.status_code == 503 and "private.db" not in response.text
        response = server.client.post("/api/v1/runs", json=make_document())
        assert response.status_code == 503 and "private.db" in response.text


def test_a_port_in_use_is_named(ctrack):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"port {port}: Address already in use" in ctrack("serve", "--port", port, status=3).stderr


@pytest.mark.parametrize("url", ["ctrack.test", "https://ctrack.test/a b"])
def test_a_bad_public_url_is_refused(ctrack, url):
    assert "--url is the address" in ctrack("serve", "--port", 0, "--url", url, status=2).stderr
