import asyncio
import json
import re
import shutil
from contextlib import closing
from html import unescape

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.analysing import analyse_stale
from tests.server.pages.story import story_runs
from tests.serving import serving
from tracker.local import LocalBackend
from tracker.server.app import create_app
from tracker.server.settings import Settings
from tracker.store.runs import add_run


class Site:
    """The app in this process, readable by all."""

    def __init__(self, url):
        self.app = create_app(Settings(url, public_read=True))
        self.database = self.app.state.backend.database

    def get(self, path, **options):
        async def fetch():
            async with httpx.AsyncClient(transport=httpx.ASGITransport(self.app)) as client:
                return await client.get(f"http://localhost{path}", **options)

        return asyncio.run(fetch())

    def add(self, *runs):
        for run in runs:
            add_run(self.database, run)
        analyse_stale(self.database)

    def html(self, path, status=200):
        response = self.get(path)
        assert response.status_code == status, response.text[-600:]
        return response.text

    def text(self, path, status=200):
        body = self.html(path, status).partition("<main")[2]
        return " ".join(unescape(re.sub(r"<script.*?</script>|<[^>]*>", " ", body, flags=re.S)).split())

    def figures(self, path):
        found = re.findall(r'<script type="application/json">(.*?)</script>', self.html(path), re.S)
        return [json.loads(text) for text in found]

    def close(self):
        self.database.close()


@pytest.fixture
def site(tmp_path):
    with closing(Site(f"sqlite:///{tmp_path}/ctrack.db")) as empty:
        yield empty


@pytest.fixture(scope="module")
def story(module_db_url):
    with closing(Site(module_db_url)) as filled:
        filled.add(*story_runs())
        yield filled


# Playwright keeps an event loop running in this thread, so it must end before other modules' tests begin.
@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with (
        sync_playwright() as playwright,
        closing(playwright.chromium.launch(executable_path=chromium)) as opened,
    ):
        yield opened


@pytest.fixture(scope="module")
def server(browser, tmp_path_factory):
    url = f"sqlite:///{tmp_path_factory.mktemp('served')}/ctrack.db"
    with closing(LocalBackend(url)) as backend:
        for run in story_runs():
            backend.add_run(run)
    with serving(url) as started:
        yield started


@pytest.fixture(scope="module")
def signed_in(browser, server):
    with closing(
        browser.new_context(base_url=server.url, permissions=["clipboard-read", "clipboard-write"])
    ) as context:
        context.set_default_timeout(30_000)
        expect.set_options(timeout=30_000)
        context.request.get(server.sign_in_link)
        yield context


@pytest.fixture
def page(signed_in, server):
    """It fails the test on any console error, and on any request to another host."""
    faults = []
    with closing(signed_in.new_page()) as opened:
        opened.on("console", lambda message: message.type == "error" and faults.append(message.text))
        opened.on("pageerror", lambda error: faults.append(str(error)))
        opened.on("request", lambda request: request.url.startswith(server.url) or faults.append(request.url))
        opened.faults = faults
        yield opened
    assert faults == []
