"""What `ctrack record` adds to a script that trains a small transformer from empty caches."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median, quantiles
from typing import NamedTuple

from tests.benchmarks.figures import report
from tests.processes import CTRACK
from tracker.measure.environment import owned_caches

PAIRS = 12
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


class Seconds(NamedTuple):
    total: float
    outside: float  # before the script's first line and after its last


def seconds(backend, recorded):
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
    return Seconds(elapsed, elapsed - float(done.stdout))


def main():
    # Without Inductor it takes little more than importing torch does, which shows the fixed cost.
    for backend, most in (("aot_eager", None), ("inductor", 3)):
        # The sides take turns at going first, and each is held against its neighbour in time.
        pairs = [
            {recorded: seconds(backend, recorded) for recorded in (bool(pair % 2), not pair % 2)}
            for pair in range(PAIRS)
        ]
        added = [(pair[True].total / pair[False].total - 1) * 100 for pair in pairs]
        outside = median(pair[True].outside - pair[False].outside for pair in pairs)
        report(f"{backend}: the script alone", median(pair[False].total for pair in pairs), "s")
        report(f"{backend}: added before its first line and after its last", outside, "s")
        report(f"{backend}: added in all", median(added), "%", at_most=most)
        low, _, high = quantiles(added)
        report(f"{backend}: from the pairs' lower quartile to their upper", high - low, "%")
