"""Reads a small and a 1 GB trace through the command and the API, beside tlparse, each on one core."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import psutil

from tests.benchmarks.commands import ONE_CORE, cost, peak_mib
from tests.benchmarks.databases import each_database
from tests.benchmarks.figures import report
from tests.processes import CTRACK
from tests.serving import serving

SMALL, LARGE = 10**7, 10**9
PEER_SIZE = 10**8  # tlparse holds five times its input in memory
# Small graphs and a backend that writes little: the most records a byte, which is our worst case.
SCRIPT = """
import torch

@torch.compile(backend="aot_eager")
def step(x):
    y = x.sin() * 2
    torch._dynamo.graph_break()
    return y.cos().sum()

for shape in [(4,), (5, 2), (3, 3, 3)]:
    step(torch.randn(shape, requires_grad=True)).backward()
"""


def written_by_torch(folder):
    environment = os.environ | {"TORCH_TRACE": str(folder / "trace"), "TORCHINDUCTOR_CACHE_DIR": str(folder)}
    subprocess.run([sys.executable, "-c", SCRIPT], env=environment, check=True)
    return next((folder / "trace").iterdir()).read_bytes()


def repeat(trace, size, path):
    """Every copy has other times, so that no two records are the same. Returns how many compiles it holds."""
    parts = re.split(rb'(?<=_us": )([0-9]+)', trace)
    copies = -(-size // len(trace))
    with path.open("wb") as file:
        for copy in range(copies):
            file.write(b"".join(b"%d" % (int(p) + copy) if at % 2 else p for at, p in enumerate(parts)))
    return copies * trace.count(b'] {"compilation_metrics": ')


def check_stored(server, compiles):
    (run,) = server.client.get("/api/v1/runs").json()["items"]
    outline = server.client.get(f"/api/v1/runs/{run['id']}", params={"details": False}).json()
    assert outline["results"][0]["samples"][0]["metrics"]["compile_count"] == compiles


def through_the_api(url, trace, compiles):
    with serving(url, launcher=ONE_CORE) as server, trace.open("rb") as body:
        process, waits, done = psutil.Process(server.process.pid), [], threading.Event()

        def ask_meanwhile():
            while not done.wait(0.1):
                began = time.perf_counter()
                server.client.get("/api/v1/runs").raise_for_status()
                waits.append(time.perf_counter() - began)

        before = sum(process.cpu_times()[:2])
        (asker := threading.Thread(target=ask_meanwhile)).start()
        try:
            response = server.client.post("/api/v1/imports", content=iter(lambda: body.read(2**20), b""))
        finally:
            done.set()
            asker.join()
        assert response.status_code == 201, response.text
        seconds = sum(process.cpu_times()[:2]) - before
        peak = peak_mib(server)
        check_stored(server, compiles)
    return seconds, peak, max(waits, default=0)


def tlparse(original, size, folder):
    """Its MB per CPU second."""
    repeat(original, size, trace := folder / "peer.log")
    seconds, peak = cost("tlparse", "--no-browser", "--overwrite", "-o", folder / "pages", trace)
    rate = trace.stat().st_size / 1e6 / seconds
    report(f"tlparse, {size / 1e6:,.0f} MB: rate", rate, "MB per CPU second")
    report("tlparse: peak memory", peak, "MiB")
    return rate


def each_way(trace, compiles, peer_rate, **target):
    """PostgreSQL's own processes are not counted."""
    megabytes = trace.stat().st_size / 1e6
    for kind, new_database in each_database():
        costs = {"ctrack import": cost(CTRACK, "import", trace, "--db", url := new_database())}
        with serving(url) as server:
            check_stored(server, compiles)
        *costs["POST /imports"], longest_wait = through_the_api(new_database(), trace, compiles)
        for way, (seconds, peak) in costs.items():
            name = f"{kind}, {way}, {megabytes:,.0f} MB"
            report(f"{name} of {compiles:,} compiles: CPU time", seconds, "s")
            if peer_rate:
                report(f"{name}: rate against tlparse's", megabytes / seconds / peer_rate, "x", **target)
            report(f"{name}: peak memory", peak, "MiB", at_most=150)
        report(f"{kind}: longest wait of another request during the upload", longest_wait, "s", at_most=1)


def main():
    with tempfile.TemporaryDirectory(prefix="ctrack-traces-") as name:
        folder = Path(name)
        original, trace = written_by_torch(folder), folder / "trace.log"
        if not (has_peer := shutil.which("tlparse")):
            print("  tlparse is not on PATH, so there is nothing to compare with: pip install tlparse")
        # The small one mostly times starting Python, and the target is for the large one.
        for size, peer_size, target in ((SMALL, SMALL, None), (LARGE, PEER_SIZE, 10)):
            peer_rate = tlparse(original, peer_size, folder) if has_peer else None
            each_way(trace, repeat(original, size, trace), peer_rate, at_least=target)
