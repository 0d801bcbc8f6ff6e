"""A real `ctrack worker` in a folder of its own, for tests and benchmarks."""

import os
import subprocess
import sys
from contextlib import closing, contextmanager

from tests.processes import wait_until
from tracker.backend import all_runs
from tracker.listings import RunFilter
from tracker.local import LocalBackend

NEVER_SOON = "0 0 29 2 *"
# It notes each sample that is begun, and hangs at case N for as long as a file hold-N lies beside it.
TINY = """
import os
import time
from pathlib import Path

import torch

PARAMS = {"n": [1]}
STEPS = 2
TOLERANCE = None
HERE = Path(__file__).parent


def add(x):
    return x + 1


def build(device, n, text="a"):
    compiled, x = torch.compile(add), torch.ones(n)
    if compiled is not add:  # as it is for the eager reference
        with (HERE / "built").open("a") as built:
            print(n, os.getpid(), file=built)
    while (HERE / f"hold-{n}").exists():
        time.sleep(0.05)
    return lambda: compiled(x)
"""


def schedule(name="tiny", cron=NEVER_SOON, more="", workload="tiny.py"):
    return f"""
[[schedules]]
name = "{name}"
cron = "{cron}"
workloads = ["{workload}"]
backend = "eager"
samples = 1
no_count = true
{more}
"""


def stored_runs(db_url):
    with closing(LocalBackend(db_url)) as backend:
        return [backend.get_run(run.id) for run in all_runs(backend, RunFilter(oldest_first=True))]


def sizes(run):
    return [result.params["n"] for result in run.results]


class Box:
    def __init__(self, folder, sections=None, worker="", options=(), env=None):
        """Other tests load this machine, so by default it takes no notice of load."""
        folder.mkdir(exist_ok=True)
        self.folder, self.db_url = folder, f"sqlite:///{folder}/ctrack.db"
        self.options, self.env = options, {"CTRACK_LOCK": str(folder / "lock")} | (env or {})
        (folder / "tiny.py").write_text(TINY)
        self.configure(sections or schedule(), worker)

    def configure(self, sections, worker=""):
        calm = "" if "max_load" in worker else "max_load = 1000"
        (self.folder / "ctrack.toml").write_text(f'[worker]\nmachine = "box"\n{calm}\n{worker}\n{sections}')

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def built(self):
        """The size and the process of each sample that was begun."""
        lines = (self.folder / "built").read_text().splitlines() if (self.folder / "built").exists() else []
        return [tuple(map(int, line.split())) for line in lines]

    def hold(self, n):
        (self.folder / f"hold-{n}").touch()

    def release(self, n):
        (self.folder / f"hold-{n}").unlink()

    def reaches(self, n):
        """Returns the process that measures it."""
        return wait_until(lambda: dict(self.built()).get(n))

    @contextmanager
    def running(self, *options):
        command = [sys.executable, "-m", "tracker", "worker", *self.options, *options]
        with (self.folder / "log").open("a") as log:
            process = subprocess.Popen(
                command, cwd=self.folder, env=os.environ | self.env, stdout=log, stderr=log
            )
        try:
            yield process
        except BaseException:
            print(self.log[-5000:], file=sys.stderr)
            raise
        finally:
            process.terminate()
            try:
                process.wait(60)
            finally:
                process.kill()

    def once(self, status=0):
        with self.running("--once") as process:
            assert process.wait(300) == status


def joining(server, queue=None):
    """The arguments of a Box that sends to this server."""
    options = ["--server", server.url, *(["--queue", queue] if queue else [])]
    return {"options": options, "env": {"CTRACK_TOKEN": server.token}}


def items(server, path, **query):
    response = server.client.get(f"/api/v1/{path}", params=query)
    assert response.status_code == 200, response.text
    return response.json()["items"]


def submit(server, **request):
    response = server.client.post("/api/v1/jobs", json=request)
    assert response.status_code == 201, response.text
    return response.json()["id"]


def job_in(server, job_id, *states):
    """Waits for it."""

    def look():
        job = server.client.get(f"/api/v1/jobs/{job_id}").json()
        return job["state"] in states and job

    return wait_until(look)
