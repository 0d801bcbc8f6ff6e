from contextlib import closing

from playwright.sync_api import expect

from tests.processes import wait_until
from tests.serving import new_token, serving
from tests.working import Box, items, joining, schedule

HANGING = """
[environments.default]
prepare = "while [ -e hold-0 ]; do sleep 0.1; done; echo '<img src=x onerror=alert(1)>'; false"
"""


def test_without_a_worker_the_page_says_how_to_start_one(site):
    assert "ctrack worker" in site.text("/workers")
    assert "See the workers" not in site.text("/")


def test_run_now_cancel_retry_and_forget(browser, tmp_path):
    queue, faults = f"sqlite:///{tmp_path}/queue.db", []
    with (
        serving(f"sqlite:///{tmp_path}/ctrack.db", "--queue", queue) as server,
        closing(browser.new_context(base_url=server.url)) as context,
    ):
        box = Box(
            tmp_path / "box",
            HANGING + schedule(),
            'name = "gpu-1"\nquiet_after = 6',
            **joining(server, queue),
        )
        box.hold(0)
        page = context.new_page()
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        context.set_default_timeout(90_000)
        expect.set_options(timeout=90_000)
        context.request.get(server.sign_in_link)
        page.goto("/workers")
        jobs = page.locator(".jobs > li")
        with box.running() as worker:
            page.get_by_role("button", name="Run now: tiny of gpu-1").click()
            expect(jobs).to_contain_text(["Preparing the environment default"])
            page.get_by_role("button", name="Cancel").press("Enter")
            expect(jobs).to_contain_text(["cancelled"])
            box.release(0)
            page.get_by_role("button", name="Retry").click()
            expect(jobs.locator("pre")).to_contain_text("<img src=x onerror=alert(1)>")
            expect(page.get_by_label("gpu-1", exact=True)).to_contain_text("last job failed")
            reader = {"Authorization": f"Bearer {new_token(server.db_url, read_only=True)}"}
            assert "data-path" not in server.client.get("/workers", headers=reader).text
            worker.kill()
        wait_until(lambda: items(server, "workers")[0]["quiet"])
        page.goto("/")
        expect(page.locator(".notice")).to_contain_text("The worker gpu-1 has gone quiet")
        page.get_by_role("link", name="See the workers").click()
        page.set_viewport_size({"width": 375, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") == 375
        page.get_by_role("button", name="Forget: gpu-1").click()
        expect(page.get_by_text("No worker has been heard of")).to_be_visible()
        page.close()
    assert faults == []


def test_a_queue_that_is_down_leaves_the_page_up_and_its_password_out(tmp_path, new_postgres_database):
    missing = new_postgres_database().replace("ctrack@", "ctrack:hunter2@") + "?sslmode=require"
    with serving(f"sqlite:///{tmp_path}/ctrack.db", "--queue", missing) as server:
        page, jobs = server.client.get("/workers"), server.client.get("/api/v1/jobs")
        assert (page.status_code, jobs.status_code) == (200, 503)
        assert "cannot use the queue" in page.text and "hunter2" not in page.text + jobs.text + server.log
