from datetime import UTC, datetime, timedelta

from tests.factories import make_result, make_run
from tests.projects import Project
from tests.serving import serving
from tests.working import Box, items, joining, schedule

SLOW = """
import time

import torch

import cost

STEPS = 2
TOLERANCE = None


@torch._dynamo.assume_constant_result
def while_tracing():
    time.sleep(cost.SECONDS)
    return 1


def add(x):
    x = x + while_tracing()
    if cost.SECONDS:  # an exact symptom too, so that a busy machine cannot mislead the bisection
        torch._dynamo.graph_break()
    return x


def build(device):
    compiled, x = torch.compile(add), torch.ones(1)
    return lambda: compiled(x)
"""


def test_a_regression_is_measured_again_notified_once_and_bisected(tmp_path, webhook):
    project = Project(tmp_path / "project")
    good = project.commit({"slow.py": SLOW, "cost.py": "SECONDS = 0", ".gitignore": "__pycache__"})
    planted = project.commit({"cost.py": "SECONDS = 1.5"}, "Think it over")
    bad = project.commit()
    head = project.commit()
    start = datetime.now(UTC) - timedelta(days=1)
    # The history is made up; the worker adds the last point.
    shas = [*(f"old{n}" for n in range(11)), good, bad, "later", "later still"]
    history = [
        make_run(
            results=[
                make_result(
                    "slow", samples=[0.05 + 1.5 * (hour > 11) + n / 1000 for n in range(3)], backend="eager"
                )
            ],
            started_at=start + timedelta(hours=hour),
            commit={"sha": sha},
        )
        for hour, sha in enumerate(shas)
    ]
    sections = '[environments.default]\nrepository = "../project"\n'
    with serving(f"sqlite:///{tmp_path}/ctrack.db") as server:
        box = Box(tmp_path / "box", sections + schedule(workload="../project/slow.py"), **joining(server))
        server.upload(*history)
        box.once()
        [alert] = items(server, "alerts", severity="regression")
        jobs = {job["kind"]: job for job in items(server, "jobs")}
        assert {kind: job["state"] for kind, job in jobs.items()} == dict.fromkeys(
            ["sweep", "confirmation", "bisection"], "done"
        )
        again = server.client.get(f"/api/v1/runs/{alert['confirmed_by']}").json()
        assert (again["confirms"], again["commit"]["sha"]) == (jobs["sweep"]["run"], head)
        assert len(again["results"][0]["samples"]) == 3
        assert (alert["first_bad_commit"], alert["bisection"]) == (planted, "Think it over")
        assert planted[:8] in server.client.get(f"/alerts?id={alert['id']}").text

        # A worker can notify for a server that has no URLs.
        box.configure('[environments.default]\nprepare = "false"\n' + webhook.section + schedule())
        box.once(status=3)
    [told] = [message["message"] for message in webhook.received if message["title"].startswith("Regression")]
    assert f"First bad commit: {planted[:10]} Think it over\nMeasured again" in told
    assert (
        project.git("status", "--porcelain") == "" and len(project.git("worktree", "list").splitlines()) == 1
    )
