"""Runs LNT (`pip install llvm-lnt`, in an environment of its own) on the benchmarks' history."""

import json
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
from tenacity import Retrying, retry_if_exception_type, stop_after_delay, wait_fixed

from tests.benchmarks import history
from tests.postgres import free_port

ABSENT = "  lnt is not on PATH, so there is nothing to compare with: pip install llvm-lnt"
_SUITE = "compiles"
_TOKEN = "benchmark"
PAGES = f"/db_default/v4/{_SUITE}"
API = f"/api{PAGES}"


def installed():
    return shutil.which("lnt") is not None


def reports(runs, seed=0):
    """The bodies that say what `history.documents` does. LNT numbers the runs from 1."""
    for index, measured in enumerate(history.measurements(runs, seed)):
        when = history.started_at(index).replace(tzinfo=None).isoformat()
        report = {
            "format_version": "2",
            "machine": {"name": history.MACHINE},
            "run": {"start_time": when, "end_time": when, "llvm_project_revision": str(index + 1)},
            "tests": [{"name": workload} | by_metric for workload, by_metric in measured.items()],
        }
        yield json.dumps(report).encode()


def run_page(index):
    """The run against the one before it."""
    return f"{PAGES}/{index + 1}"


def graph_page(series):
    """The first metric of so many workloads."""
    return f"{PAGES}/graph?" + "&".join(f"plot.{n}=1.{n + 1}.0" for n in range(series))


@dataclass
class Lnt:
    client: httpx.Client

    def upload(self, body):
        """LNT looks for changes before it answers, and answers with a redirect to the stored run."""
        response = self.client.post(f"{API}/runs", content=body)
        assert response.status_code == 301, response.text[:500]

    def upload_history(self, runs, seed=0):
        for body in reports(runs, seed):
            self.upload(body)


@contextmanager
def serving_lnt():
    """A new instance on SQLite, with LNT's defaults."""
    with tempfile.TemporaryDirectory(prefix="ctrack-lnt-") as folder:
        instance, port = Path(folder, "instance"), free_port()
        subprocess.run(
            ["lnt", "create", instance, "--api-auth-token", _TOKEN], check=True, capture_output=True
        )
        suite = {
            "format_version": "2",
            "name": _SUITE,
            "metrics": [{"name": metric, "type": "Real"} for metric in history.METRICS],
            "run_fields": [{"name": "llvm_project_revision", "order": True}],
            "machine_fields": [{"name": "hardware"}],
        }
        (instance / "schemas" / f"{_SUITE}.yaml").write_text(json.dumps(suite))
        command = ["lnt", "runserver", instance, "--hostname", "127.0.0.1", "--port", str(port)]
        headers = {"AuthToken": _TOKEN, "Content-Type": "application/json"}
        url = f"http://127.0.0.1:{port}"
        with (
            subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process,
            httpx.Client(base_url=url, headers=headers, timeout=300, trust_env=False) as client,
        ):
            try:
                not_yet = retry_if_exception_type(httpx.ConnectError)
                Retrying(retry=not_yet, wait=wait_fixed(0.1), stop=stop_after_delay(60))(client.get, "/ping")
                yield Lnt(client)
            finally:
                process.terminate()
