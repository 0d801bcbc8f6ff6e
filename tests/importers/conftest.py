import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.processes import python_with_torch

# A graph break, a recompile, a lazy backward, and a failure whose reason has quotes and brackets.
SCRIPT = """
import torch

@torch.compile(backend="aot_eager")
def step(x):
    y = x.sin() * 2
    torch._dynamo.graph_break()
    return y.cos().sum()

def broken(graph, inputs):
    raise RuntimeError("it's \\"bad\\"\\nsecond (line, x=1")

for shape in [(4,), (5, 2)]:
    step(torch.randn(shape, requires_grad=True)).backward()
try:
    torch.compile(lambda x: x + 1, backend=broken)(torch.randn(2))
except Exception:
    pass
kept = getattr(torch._dynamo.utils, "get_compilation_metrics", list)()
print(torch.__version__, sum(getattr(record, "entire_frame_compile_time_s", 0) or 0 for record in kept))
"""


@dataclass
class Written:
    log: Path
    trace_directory: Path
    torch: str
    frame_seconds: float  # by torch's own account; 0 where it gives none


def run_script(python, folder):
    variables = {"TORCH_LOGS": "torch._utils_internal", "TORCH_TRACE": str(folder / "trace")}
    variables |= {
        "TORCHINDUCTOR_CACHE_DIR": str(folder / "cache"),
        "CONDA_PREFIX": str(Path(python).parents[1]),
    }
    (folder / "script.py").write_text(SCRIPT)
    with (folder / "train.log").open("wb") as log:
        command = [python, "script.py"]
        done = subprocess.run(
            command, cwd=folder, env=os.environ | variables, stdout=subprocess.PIPE, stderr=log
        )
    assert done.returncode == 0, (folder / "train.log").read_text()[-3000:]
    version, seconds = done.stdout.decode().split()
    return Written(folder / "train.log", folder / "trace", version, float(seconds))


@pytest.fixture(scope="session")
def written(tmp_path_factory):
    """A log and a trace of one process, written by the installed torch."""
    return run_script(sys.executable, tmp_path_factory.mktemp("written"))


@pytest.fixture(params=["2.1.2", "2.4.1", "2.5.1"])
def written_by_old_torch(request, tmp_path):
    return run_script(python_with_torch(request.param), tmp_path)
