"""What `ctrack record` adds to a script that trains a small transformer from empty caches."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from tests.benchmarks.commands import CTRACK
from tests.benchmarks.figures import report
from tracker.measure.environment import owned_caches

PAIRS = 5
SCRIPT = """
import sys, time
began = time.time()
import torch

layer = torch.nn.TransformerEncoderLayer(64, 4, 128, batch_first=True)
model = torch.compile(torch.nn.TransformerEncoder(layer, 2), backend=sys.argv[1])
for _ in range(10):
    model(torch.randn(8, 16, 64)).sum().backward()
print(time.time() - began)
"""


def seconds(backend, recorded):
    """In all, and of that within the script."""
    with tempfile.TemporaryDirectory(prefix="ctrack-record-") as name:
        folder = Path(name)
        (folder / "train.py").write_text(SCRIPT)
        command = [sys.executable, "train.py", backend]
        if recorded:
            command = [CTRACK, "record", "--db", "sqlite:///ctrack.db", "--", *command]
        variables = os.environ | ({} if recorded else owned_caches(folder / "caches"))
        began = time.perf_counter()
        done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
        elapsed = time.perf_counter() - began
    assert done.returncode == 0 and ("stored run" in done.stderr) == recorded, done.stderr[-2000:]
    return elapsed, float(done.stdout)


def main():
    # Without Inductor it takes little more than importing torch does, which shows the fixed cost.
    for backend, most in (("aot_eager", None), ("inductor", 3)):
        times = {False: [], True: []}
        for pair in range(PAIRS):
            for recorded in (False, True) if pair % 2 else (True, False):
                times[recorded].append(seconds(backend, recorded))
        alone, recorded = (median(total for total, _ in times[side]) for side in (False, True))
        outside = [median(total - inside for total, inside in times[side]) for side in (False, True)]
        report(f"{backend}: the script alone", alone, "s")
        report(f"{backend}: added before its first line and after its last", outside[1] - outside[0], "s")
        report(f"{backend}: added in all", (recorded / alone - 1) * 100, "%", at_most=most)
