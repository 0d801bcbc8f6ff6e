"""The check against eager: a slightly wrong backend fails it, and an honest one never does."""

from dataclasses import replace

import pytest

from tests.measure.helpers import QUIRKS, plan_one, write
from tracker.errors import InputError
from tracker.measure.options import Options
from tracker.measure.probe import Probe
from tracker.measure.sweep import case_samples

ANSWERS = QUIRKS.with_name("answers.py")


@pytest.fixture(scope="module")
def probe():
    with Probe(options=Options(device="cpu", backend="aot_eager", samples=30, count=False)) as opened:
        yield opened


@pytest.fixture(scope="module")
def sample(probe):
    planned = plan_one(probe, ANSWERS, kind="rnn")
    return lambda kind, backend: probe.sample(replace(planned, params={"kind": kind}, backend=backend))


@pytest.mark.parametrize(
    ("kind", "backend", "message"),
    [
        ("rnn", "wrong", "in step 1, result differs from eager by"),
        ("transformer", "wrong_gradients", "in step 1, the gradient of a ["),
        ("training", "wrong_gradients", "the gradient of a [16"),
        ("training", "no_gradients", "the gradient of a [16"),
        ("checkpointed", "wrong_gradients", "the gradient of a ["),
        ("backward_within_compile", "wrong_gradients", "the gradient of a [8] tensor"),
        ("dropout", "wrong", "in step 1, result differs"),
        ("masked", "wrong", "result differs"),
        ("masked", "not_a_number", "result has NaN or infinity in other places"),
        ("bfloat16", "very_wrong", "result differs"),
        ("growing", "wrong_when_recompiled", "in step 3, result differs"),
        ("nested", "wrong", "result.parts['deep'][0][0] differs"),
    ],
)
def test_a_wrong_answer_is_a_mismatch(sample, kind, backend, message):
    taken = sample(kind, backend)
    assert (taken.status, message in taken.message) == ("mismatch", True), taken.message
    assert taken.compiles


@pytest.mark.parametrize("kind", ["rnn", "adamw", "checkpointed", "all_but_zero", "bfloat16", "not_finite"])
def test_other_rounding_is_no_mismatch(sample, kind):
    taken = sample(kind, "in_float64")
    assert (taken.status, taken.message) == ("ok", None)


@pytest.mark.parametrize(("kind", "backend"), [("in_place", "aot_eager"), ("dropout", "inductor")])
def test_state_and_random_numbers_are_no_mismatch(sample, kind, backend):
    taken = sample(kind, backend)
    assert (taken.status, taken.message) == ("ok", None)
    assert taken.metrics["compile_count"] == 1
    assert '"fallback_random": true' not in str(taken.compiles), "the timed graph must be the user's own"


@pytest.mark.parametrize(
    ("kind", "cause"),
    [("silent", "the step returns no tensor"), ("needs_compiling", "the eager step failed")],
)
def test_what_cannot_be_checked_says_so(sample, kind, cause):
    taken = sample(kind, "eager")
    assert taken.status == "ok"
    assert taken.message.startswith(f"Not checked against eager: {cause}")


def with_tolerance(folder, tolerance):
    return write(folder / "tolerant.py", f"{ANSWERS.read_text()}\nTOLERANCE = {tolerance}\n")


@pytest.mark.parametrize(
    ("tolerance", "backend", "status"),
    [
        (None, "very_wrong", "ok"),
        (1e-3, "wrong", "ok"),
        (1e-3, "very_wrong", "mismatch"),
        (0, "in_float64", "mismatch"),
    ],
)
def test_the_workloads_tolerance_holds(probe, tmp_path, tolerance, backend, status):
    case = plan_one(probe, with_tolerance(tmp_path, tolerance), kind="rnn")
    taken = probe.sample(replace(case, backend=backend))
    assert (taken.status, taken.message is None) == (status, status == "ok")


@pytest.mark.parametrize("tolerance", ["'1e-3'", -1, True, "float('nan')"])
def test_a_tolerance_that_is_none_is_refused(probe, tmp_path, tolerance):
    with pytest.raises(InputError, match="TOLERANCE must be"):
        plan_one(probe, with_tolerance(tmp_path, tolerance), kind="rnn")


def test_a_mismatch_ends_the_case_and_holds_for_any_later_sample(probe):
    case = replace(plan_one(probe, ANSWERS, kind="in_place"), backend="wrong")
    assert [taken.status for taken in case_samples(probe, case)] == ["mismatch"]
    assert probe.sample(case).status == "mismatch"
