"""A loop in a compile maps no memory, however deep it runs. CPython's chunks would, at some depths."""

import sys

from tests.measure.helpers import sample_of, write
from tracker.measure.options import Options
from tracker.measure.probe import Probe

CALLS = 2000
SOURCE = f"""
import pathlib, resource, torch
from torch._dynamo.comptime import comptime

def nothing():  # its frame is the larger, so at some depth it is the first that does not fit
    a = b = c = d = e = f = g = h = i = j = k = l = None

def page_faults(depth):
    if depth:
        return page_faults(depth - 1)
    before = resource.getrusage(resource.RUSAGE_THREAD).ru_minflt
    for _ in range({CALLS}):
        nothing()
    return resource.getrusage(resource.RUSAGE_THREAD).ru_minflt - before

def note_worst(*_):
    with pathlib.Path(__file__).with_name("faults").open("a") as file:
        print(max(map(page_faults, range(600))), file=file)

def traced(x):
    comptime(note_worst)
    return x + 1

def build(device):
    return lambda: torch.compile(traced, backend="eager")(torch.ones(2))
"""
# Inductor runs this pass on the forward's graph, and again when the backward is first needed.
TRAINING = """
import torch._inductor.config

torch._inductor.config.post_grad_custom_post_pass = note_worst
torch._inductor.config.fx_graph_cache = False
x = torch.ones(2, 2, requires_grad=True)
torch.compile(lambda x: x @ x)(x).backward(x.detach())
build("cpu")()
"""


def quiet_loops(folder):
    return [int(faults) < CALLS / 10 for faults in (folder / "faults").read_text().split()]


def test_in_a_sample(tmp_path):
    with Probe(options=Options(device="cpu", backend="eager")) as probe:
        assert sample_of(probe, write(tmp_path / "deep.py", SOURCE)).status == "ok"
    assert set(quiet_loops(tmp_path)) == {True}


def test_in_a_recorded_script_and_its_backward(ctrack, tmp_path):
    script = write(tmp_path / "deep.py", SOURCE + TRAINING)
    ctrack("record", "--", sys.executable, script, env={"ATEN_CPU_CAPABILITY": "default"})
    assert quiet_loops(tmp_path) == [True] * 3
