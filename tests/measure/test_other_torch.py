"""The same answers from every torch release, found at $CTRACK_TEST_TORCH_ENVS/VERSION/bin/python."""

import pytest
from packaging.version import Version

from tests.measure.helpers import QUIRKS, sample_of
from tests.processes import python_with_torch
from tracker.compiles import compile_kind
from tracker.document import parse_run
from tracker.measure.options import Options
from tracker.measure.probe import Probe
from tracker.metrics import PHASES

pytestmark = pytest.mark.other_torch
RELEASES = (
    "2.1.2",
    "2.3.1",
    "2.4.1",
    "2.5.1",
    "2.6.0",
    "2.7.1",
    "2.8.0",
    "2.9.1",
    "2.10.0",
    "2.12.1",
    "2.14.1",
)


@pytest.mark.parametrize("release", RELEASES)
def test_a_release_is_measured(release):
    with Probe(python_with_torch(release), Options(device="cpu")) as probe:
        assert probe.environment().torch.startswith(release)
        rnn = sample_of(probe, "unrolled_rnn", T=2, layers=3)
        counted = sample_of(probe, QUIRKS, counted=True)
        kinds = ("breaks", "loop", "limit", "backward")
        breaks, loop, limit, backward = (sample_of(probe, QUIRKS, kind=kind) for kind in kinds)
    assert [s.message for s in (rnn, counted, breaks, loop, limit, backward)] == [None] * 6
    assert rnn.metrics["compile_count"] == (3 if Version(release) < Version("2.5") else 2)
    assert rnn.compiles[0]["graph_op_count"] == 13 or release == "2.5.1"
    assert (rnn.metrics["cache_hit_count"], rnn.metrics["kernel_count"] > 0) == (0, True)
    for metrics in (rnn.metrics, backward.metrics):
        assert sum(metrics.get(phase, 0) for phase in PHASES) == pytest.approx(metrics["compile_time_s"])
        assert metrics["compile_time_s"] <= metrics["first_call_s"]
    assert (breaks.metrics["graph_break_count"], loop.metrics["graph_break_count"]) == (2, 1)
    assert (limit.metrics["recompile_limit_count"], limit.metrics["graph_break_count"]) == (1, 0)
    recorded = Version(release) >= Version("2.4")
    assert [compile_kind(record) for record in backward.compiles] == ["forward"] + ["backward"] * recorded
    assert ("backward_s" in backward.metrics) == recorded
    assert "torch/_dynamo/symbolic_convert.py:step" in counted.functions


def test_several_interpreters_give_a_run_each(ctrack):
    pythons = [f"--python={python_with_torch(release)}" for release in ("2.4.1", "2.6.0")]
    done = ctrack("run", QUIRKS, *pythons, "--backend=eager", "--samples=1", "--order=version", "--json")
    runs = [parse_run(line) for line in done.stdout.splitlines()]
    assert [(run.environment.name, run.order) for run in runs] == [("2.4.1", "version"), ("2.6.0", "version")]
