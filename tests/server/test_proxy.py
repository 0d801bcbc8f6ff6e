"""The nginx configuration of docs/server.md, with TLS and a path prefix, under a command and a browser."""

import json
import re
import shutil
import ssl
import subprocess
from pathlib import Path
from typing import NamedTuple

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright
from tenacity import Retrying, retry_if_exception_type, stop_after_delay, wait_fixed

from tests.factories import make_document
from tests.postgres import free_port
from tests.serving import Server, serving

DOCS = Path(__file__).parents[2] / "docs"
NGINX = shutil.which("nginx") or shutil.which("/usr/sbin/nginx")
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not (NGINX and shutil.which("openssl")), reason="needs nginx and openssl")


class Site(NamedTuple):
    url: str
    server: Server
    certificate: Path
    client: httpx.Client


def documented(page, language, index=0):
    return re.findall(f"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)[index]


def configure_nginx(folder, port, upstream):
    openssl = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=ctrack"
    outputs = "-addext subjectAltName=IP:127.0.0.1 -keyout example.com.key -out example.com.crt"
    subprocess.run(f"{openssl} {outputs}".split(), cwd=folder, check=True, capture_output=True)
    site = (
        documented("server.md", "nginx")
        .replace("443", f"127.0.0.1:{port}")
        .replace("/etc/ssl", str(folder))
        .replace("http://127.0.0.1:8000", upstream)
    )
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    scratch = "".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)
    process = f"daemon off; master_process off; pid {folder}/pid; events {{}}"
    (folder / "nginx.conf").write_text(f"{process} http {{ access_log off; {scratch} {site} }}")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("proxy"), free_port()
    url, certificate = f"https://127.0.0.1:{port}/ctrack", folder / "example.com.crt"
    with serving(f"sqlite:///{folder}/ctrack.db", "--url", url) as server:
        configure_nginx(folder, port, server.url)
        with (
            subprocess.Popen([NGINX, "-e", "stderr", "-c", folder / "nginx.conf"]) as nginx,
            httpx.Client(base_url=url, verify=ssl.create_default_context(cafile=certificate)) as client,
        ):
            try:
                not_yet = retry_if_exception_type(httpx.ConnectError)
                Retrying(retry=not_yet, wait=wait_fixed(0.05), stop=stop_after_delay(30))(
                    client.get, "/healthz"
                )
                yield Site(url, server, certificate, client)
            finally:
                nginx.terminate()


def test_a_command_uploads_the_documented_run_through_the_proxy(site, ctrack):
    document = documented("api.md", "json", 1)
    env = {"CTRACK_SERVER": site.url, "CTRACK_TOKEN": site.server.token}
    assert "SSL_CERT_FILE" in ctrack("runs", env=env, status=3).stderr
    env["SSL_CERT_FILE"] = str(site.certificate)
    ctrack("import", "-", input=document, env=env)
    assert json.loads(document)["id"] in ctrack("runs", env=env).stdout


def test_the_link_and_the_cookie_keep_to_the_prefix_and_to_tls(site):
    response = site.client.get(site.server.sign_in_link)
    assert response.headers["location"] == "/ctrack/"
    assert {"Secure", "Path=/ctrack/"} <= set(response.headers["set-cookie"].split("; "))
    large = json.dumps(make_document()) + " " * 2**21
    origin = site.url.removesuffix("/ctrack")
    assert site.client.post("/api/v1/runs", content=large, headers={"Origin": origin}).status_code == 201


def test_a_proxy_may_pass_the_prefix_on(site):
    assert site.server.client.get("/ctrack/openapi.json").json()["servers"] == [{"url": "/ctrack"}]


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
def test_a_browser_signs_in_and_calls_the_api_from_its_pages_with_nothing_from_elsewhere(site):
    requested, faults = [], []
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=CHROMIUM) as browser:
        page = browser.new_page(ignore_https_errors=True)
        page.on("request", lambda request: requested.append(request.url))
        page.goto(f"{site.url}/docs")
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.get_by_label("Token").fill(site.server.token)
        page.get_by_role("button", name="Sign in").click()
        page.locator("#operations-runs-add_run .opblock-summary-control").click()
        page.get_by_role("button", name="Try it out").click()
        page.locator("textarea.body-param__text").fill(json.dumps(make_document(id="from-a-browser")))
        page.get_by_role("button", name="Execute").click()
        expect(page.locator(".live-responses-table tbody .response-col_status")).to_have_text(
            "201", timeout=30_000
        )
    assert site.server.client.get("/api/v1/runs/from-a-browser").status_code == 200
    assert faults == []
    assert [url for url in requested if not url.startswith((site.url, "data:", "blob:"))] == []
