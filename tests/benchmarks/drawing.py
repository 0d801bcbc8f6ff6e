"""How long Chromium takes to draw a page.

Playwright attaches only afterwards, to read the page's own clock: under a debugger, V8 parses plotly.js
three more times, which no visitor pays for.
"""

import os
import statistics
import subprocess
import tempfile
import time
from contextlib import contextmanager
from urllib.parse import quote

import httpx
import psutil
from playwright.sync_api import sync_playwright

from tests.postgres import free_port

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    " --disable-component-update --disable-sync --window-size=1280,860"
)
# When the page had loaded and each chart that reaches into the window was on the screen; null until then.
DRAWN = """() => {
    const charts = [...document.querySelectorAll("[data-chart]")]
        .filter((figure) => figure.getBoundingClientRect().top <= innerHeight);
    const marks = performance.getEntriesByName("drawn").filter((mark) => mark.detail <= innerHeight);
    const [navigation] = performance.getEntriesByType("navigation");
    const loaded = navigation.responseStatus === 200 && navigation.loadEventEnd;
    const done = loaded && marks.length >= charts.length;
    return done ? Math.max(navigation.loadEventEnd, ...marks.map((mark) => mark.startTime)) : null;
}"""


def drawing_times(url, repeats=3):
    """Median milliseconds from the start of navigation: in a new profile, and in it again."""
    times = []
    with sync_playwright() as playwright:
        for _ in range(repeats):
            with new_profile() as browser:
                times.append([visit(playwright, browser, url) for _ in range(2)])
    return [statistics.median(column) for column in zip(*times, strict=True)]


@contextmanager
def new_profile():
    port = free_port()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        command = [
            "chromium",
            *FLAGS.split(),
            f"--remote-debugging-port={port}",
            f"--user-data-dir={profile}",
        ]
        command += ["--no-sandbox"] * (os.geteuid() == 0)
        with subprocess.Popen([*command, "about:blank"], stderr=subprocess.DEVNULL) as process:
            try:
                wait_until_idle()
                yield f"http://127.0.0.1:{port}"
            finally:
                process.terminate()


def visit(playwright, browser, url):
    tab = httpx.put(f"{browser}/json/new?{quote(url, safe='')}", trust_env=False).json()["id"]
    wait_until_idle()
    attached = playwright.chromium.connect_over_cdp(browser)
    page = next(page for page in attached.contexts[0].pages if page.url == url)
    drawn = page.wait_for_function(DRAWN).json_value()
    attached.close()
    httpx.get(f"{browser}/json/close/{tab}", trust_env=False)
    return drawn


def wait_until_idle():
    deadline = time.monotonic() + 10
    while psutil.cpu_percent(0.25) > 15 and time.monotonic() < deadline:
        pass
