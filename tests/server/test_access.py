import re
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx
import pytest

from tests.factories import make_document
from tests.serving import new_token, serving
from tracker.errors import ConflictError, InputError, NotFoundError
from tracker.store import tokens
from tracker.store.database import Database

RUNS = "/api/v1/runs"
PAGES = ["/", "/trends", "/scaling", "/runs", "/runs/x", "/compare", "/alerts", "/workers", "/docs"]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving(f"sqlite:///{tmp_path_factory.mktemp('access')}/ctrack.db") as started:
        yield started


@pytest.fixture(scope="module")
def public_server(server):
    with serving(server.db_url, "--public-read") as started:
        yield started


@pytest.fixture
def browser(server):
    with httpx.Client(base_url=server.url) as client:
        yield client


def operations(server):
    paths = server.client.get("/openapi.json").json()["paths"]
    found = [(method.upper(), re.sub(r"\{\w+\}", "1", path)) for path in paths for method in paths[path]]
    assert {("POST", RUNS), ("DELETE", f"{RUNS}/1"), ("GET", "/api/v1/series")} <= set(found)
    return found


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def sign_in(browser, token, **form):
    return browser.post("/sign-in", data={"token": token, **form})


@pytest.mark.parametrize("headers", [{}, bearer("ctrack_wrong"), {"Authorization": "Basic eDp5"}])
def test_nothing_answers_without_a_token(server, browser, headers):
    elsewhere = [*PAGES, "/openapi.json", "/healthz/x", "/static", "/sign-in/x", "/nowhere"]
    for method, path in operations(server) + [("GET", path) for path in elsewhere]:
        response = browser.request(method, path, headers=headers)
        assert (response.status_code, response.headers["www-authenticate"]) == (401, "Bearer"), path


def test_health_sign_in_and_static_files_are_open(browser):
    for path in ("/healthz", "/sign-in", "/static/base.css"):
        assert browser.get(path).status_code == 200
    assert browser.get("/static/..%2Ftemplates%2Fbase.html").status_code == 404


def test_a_forwarded_prefix_opens_nothing(browser):
    for prefix, path in [("/static", "/static/api/v1/runs"), ("/static", RUNS), (RUNS, RUNS)]:
        assert browser.get(path, headers={"X-Forwarded-Prefix": prefix}).status_code == 401


def test_a_read_only_token_and_its_cookie_write_nothing(server, browser):
    token = new_token(server.db_url, read_only=True)
    sign_in(browser, token)
    for method, path in operations(server):
        for headers in (bearer(token), {"Origin": server.url}):
            status = browser.request(method, path, headers=headers).status_code
            assert status not in (401, 403) if method == "GET" else status == 403, path


def test_public_read_never_opens_a_write(public_server):
    for method, path in operations(public_server):
        status = httpx.request(
            method, public_server.url + path, headers={"Origin": public_server.url}
        ).status_code
        assert (status == 401) == (method != "GET"), path
    assert httpx.get(public_server.url + RUNS, headers=bearer("ctrack_wrong")).status_code == 401


def test_the_printed_link_works_once_and_is_not_logged(server, browser):
    response = browser.get(server.sign_in_link)
    assert (response.status_code, response.headers["location"]) == (303, "/")
    assert {"HttpOnly", "SameSite=lax"} <= set(response.headers["set-cookie"].split("; "))
    assert browser.post(RUNS, json=make_document(), headers={"Origin": server.url}).status_code == 201
    assert "used already" in httpx.get(server.sign_in_link).text
    assert browser.get(server.sign_in_link).status_code == 303  # it is signed in still
    assert server.log.count(server.sign_in_link.partition("=")[2]) == 1


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Sec-Fetch-Site": "same-origin"}, 201),
        ({"Origin": "OWN"}, 201),
        ({"Sec-Fetch-Site": "cross-site", "Origin": "OWN"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({}, 403),
    ],
)
def test_a_cookie_writes_only_from_our_own_pages(server, browser, headers, status):
    sign_in(browser, server.token)
    headers = {name: value.replace("OWN", server.url) for name, value in headers.items()}
    assert browser.post(RUNS, json=make_document(), headers=headers).status_code == status


def test_another_site_cannot_sign_a_browser_in(server, browser):
    response = browser.post(
        "/sign-in", data={"token": server.token}, headers={"Sec-Fetch-Site": "cross-site"}
    )
    assert (response.status_code, len(browser.cookies)) == (403, 0)


def test_signing_in_leads_back_to_the_page_but_never_elsewhere(server, browser):
    assert 'value="/trends?workload=a&amp;b=c"' in browser.get("/trends?workload=a&b=c").text
    assert "unknown or revoked" in sign_in(browser, "ctrack_wrong").text
    assert sign_in(browser, f" {server.token}\n", next="/runs?track=a").headers["location"] == "/runs?track=a"
    for target in ("//other.test", "/\\other.test", "https://other.test", "/\t/other.test"):
        assert sign_in(browser, server.token, next=target).headers["location"] == "/"


def test_signing_out_ends_the_cookie_on_the_server(server, browser):
    sign_in(browser, server.token)
    kept = dict(browser.cookies)
    assert httpx.get(server.url + RUNS, cookies=kept).status_code == 200
    browser.post("/sign-out", headers={"Origin": server.url})
    assert not browser.cookies
    assert httpx.get(server.url + RUNS, cookies=kept).status_code == 401


def test_revoking_ends_a_token_and_its_cookies_at_once(server, browser, ctrack):
    db = ("--db", server.db_url)
    token = ctrack("token", "create", "laptop", "--read-only", *db).stdout.removesuffix("\n")
    sign_in(browser, token)
    assert [browser.get(RUNS, headers=h).status_code for h in ({}, bearer(token))] == [200, 200]
    listed = ctrack("token", "list", *db).stdout
    assert re.search(r"^laptop +read-only", listed, re.MULTILINE) and token not in listed
    ctrack("token", "revoke", "laptop", *db)
    new_token(server.db_url, "laptop")
    assert [browser.get(RUNS, headers=h).status_code for h in ({}, bearer(token))] == [401, 401]


def test_a_token_is_not_made_in_a_database_that_was_not_meant(ctrack, server, tmp_path):
    assert "--db" in ctrack("token", "create", "ci", env={"CTRACK_SERVER": server.url}, status=2).stderr
    assert not (tmp_path / "ctrack.db").exists()


def test_no_secret_is_kept_or_logged(server, browser):
    sign_in(browser, server.token)
    browser.get(f"/runs/{server.token}%0Aforged?token={server.token}")
    file = Path(server.db_url.removeprefix("sqlite:///"))
    kept = b"".join(path.read_bytes() for path in file.parent.iterdir()) + server.log.encode()
    assert "GET /runs/(secret)%0Aforged 404" in server.log
    for secret in (server.token, *browser.cookies.values()):
        assert secret.removeprefix("ctrack_").encode() not in kept


def test_pages_forbid_inline_scripts_and_plotly_is_compressed_and_cacheable(server):
    policy = server.client.get("/docs").headers["content-security-policy"]
    assert policy.startswith("default-src 'self';") and "script-src" not in policy
    plotly = server.client.get("/static/plotly.min.js")
    assert "plotly.js v" in plotly.text[:100] and plotly.num_bytes_downloaded < len(plotly.content) / 2
    etag = plotly.headers["etag"]
    again = server.client.get(f"/static/plotly.min.js?v={etag[3:-1]}", headers={"If-None-Match": etag})
    assert again.status_code == 304 and "immutable" in again.headers["cache-control"]


def test_links_and_cookies_expire_and_end_with_their_token(db_url):
    now = datetime.now(UTC)
    with closing(Database(db_url)) as database:
        link = tokens.create_link(database, now)
        assert tokens.sign_in_with_link(database, link, now + tokens.LINK_LIFETIME) is None
        by_link = tokens.sign_in_with_link(database, link, now)
        assert tokens.cookie_grant(database, by_link, now + timedelta(days=29)).may_write
        assert tokens.cookie_grant(database, by_link, now + tokens.SIGN_IN_LIFETIME) is None
        assert tokens.token_grant(database, by_link) is None

        by_token = tokens.sign_in_with_token(
            database, tokens.create_token(database, "ci", read_only=True), now
        )
        assert tokens.cookie_grant(database, by_token, now) == ("ci", False)
        with pytest.raises(ConflictError):
            tokens.create_token(database, "ci")
        with pytest.raises(InputError, match="printable"):
            tokens.create_token(database, "a\nb")
        tokens.revoke_token(database, "ci")
        assert tokens.cookie_grant(database, by_token, now) is None
        with pytest.raises(NotFoundError):
            tokens.revoke_token(database, "ci")

        assert tokens.sign_out_all(database) == 1
        assert tokens.cookie_grant(database, by_link, now) is None
