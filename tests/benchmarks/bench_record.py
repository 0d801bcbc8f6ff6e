"""What `ctrack record` adds to a script that trains a small transformer from empty caches."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from tests.benchmarks.figures import report
from tracker.measure.environment import owned_caches

PAIRS = 5
SCRIPT = """
import time
began = time.time()
import torch

layer = torch.nn.TransformerEncoderLayer(64, 4, 128, batch_first=True)
model = torch.compile(torch.nn.TransformerEncoder(layer, 2))
for _ in range(10):
    model(torch.randn(8, 16, 64)).sum().backward()
print(time.time() - began)
"""


def seconds(recorded):
    """In all, and of that within the script."""
    with tempfile.TemporaryDirectory(prefix="ctrack-record-") as name:
        folder = Path(name)
        (folder / "train.py").write_text(SCRIPT)
        command = [sys.executable, "train.py"]
        if recorded:
            command = [
                sys.executable,
                "-m",
                "tracker",
                "record",
                "--db",
                "sqlite:///ctrack.db",
                "--",
                *command,
            ]
        variables = os.environ | ({} if recorded else owned_caches(folder / "caches"))
        began = time.perf_counter()
        done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
        elapsed = time.perf_counter() - began
    assert done.returncode == 0 and ("stored run" in done.stderr) == recorded, done.stderr[-2000:]
    return elapsed, float(done.stdout)


def main(pairs=PAIRS):
    times = {False: [], True: []}
    for pair in range(pairs):
        for recorded in (False, True) if pair % 2 else (True, False):
            times[recorded].append(seconds(recorded))
    alone, recorded = (median(total for total, _ in times[side]) for side in (False, True))
    outside = [median(total - inside for total, inside in times[side]) for side in (False, True)]
    report("The script alone", alone, "s")
    report("The script under ctrack record", recorded, "s")
    report("Added before its first line and after its last", outside[1] - outside[0], "s")
    report("Added in all", (recorded / alone - 1) * 100, "%", at_most=3)
