"""Reads a 1 GB trace through the command and the API, beside tlparse, each on one core."""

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

from tests.benchmarks.figures import report
from tests.serving import serving

SIZE = 10**9
PEER_SIZE = 10**8  # tlparse holds five times its input in memory
ONE_CORE = ("taskset", "-c", str(max(os.sched_getaffinity(0))))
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
# A child's peak memory starts at its parent's, so a small parent stands between.
METER = """
import os, subprocess, sys
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
sys.exit(bool(status))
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


def cost(*command):
    """CPU seconds, and peak memory in MiB."""
    meter = [*ONE_CORE, sys.executable, "-S", "-c", METER, *map(str, command)]
    done = subprocess.run(meter, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2000:]
    return tuple(map(float, done.stdout.split()))


def check_stored(server, compiles):
    (run,) = server.client.get("/api/v1/runs").json()["items"]
    outline = server.client.get(f"/api/v1/runs/{run['id']}", params={"details": False}).json()
    assert outline["results"][0]["samples"][0]["metrics"]["compile_count"] == compiles


def through_the_api(folder, trace, compiles):
    with serving(f"sqlite:///{folder}/api.db", launcher=ONE_CORE) as server, trace.open("rb") as body:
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
        peak = re.search(r"VmHWM:\s*([0-9]+)", Path(f"/proc/{process.pid}/status").read_text())
        check_stored(server, compiles)
    return seconds, int(peak[1]) / 1024, max(waits, default=0)


def main(size=SIZE, peer_size=PEER_SIZE):
    with tempfile.TemporaryDirectory(prefix="ctrack-traces-") as name:
        folder = Path(name)
        original, trace = written_by_torch(folder), folder / "trace.log"
        peer_rate = None
        if shutil.which("tlparse"):
            repeat(original, peer_size, trace)
            seconds, peak = cost("tlparse", "--no-browser", "-o", folder / "pages", trace)
            shutil.rmtree(folder / "pages")
            peer_rate = trace.stat().st_size / 1e6 / seconds
            report(f"tlparse, {peer_size / 1e6:,.0f} MB: rate", peer_rate, "MB per CPU second")
            report("tlparse: peak memory", peak, "MiB")
        else:
            print("  tlparse is not on PATH, so there is nothing to compare with: pip install tlparse")

        compiles = repeat(original, size, trace)
        db_url = f"sqlite:///{folder}/command.db"
        costs = {"ctrack import": cost(sys.executable, "-m", "tracker", "import", trace, "--db", db_url)}
        with serving(db_url) as server:
            check_stored(server, compiles)
        seconds, peak, longest_wait = through_the_api(folder, trace, compiles)
        costs["POST /imports"] = (seconds, peak)
        for way, (seconds, peak) in costs.items():
            rate = trace.stat().st_size / 1e6 / seconds
            report(f"{way}, {size / 1e6:,.0f} MB of {compiles:,} compiles: rate", rate, "MB per CPU second")
            if peer_rate:
                report(f"{way}: rate against tlparse's", rate / peer_rate, "times", at_least=10)
            report(f"{way}: peak memory", peak, "MiB", at_most=150)
        report("Longest wait of another request during the upload", longest_wait, "s", at_most=1)
