"""What the built-in workloads compute, run eagerly in this process."""

import importlib
import itertools
from unittest import SkipTest

import pytest
import torch
from torch.testing import assert_close
from torch.utils._pytree import tree_leaves

from tracker.measure.workloads import built_in_workloads, summarise
from tracker.workloads import lstm_pointwise, rnn_cell, small_models

WORKLOADS = built_in_workloads()


@pytest.fixture(autouse=True)
def nothing_compiles(monkeypatch):
    monkeypatch.setattr(torch, "compile", lambda model: model)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


def build(name, **params):
    torch.manual_seed(0)
    return importlib.import_module(f"tracker.workloads.{name}").build("cpu", **params)


def test_all_are_there():
    assert list(WORKLOADS) == [
        *("layernorm_lstm", "library_rnn", "lstm_pointwise", "rnn_cell", "small_models"),
        *("transformer_step", "unrolled_gru", "unrolled_rnn"),
    ]


@pytest.mark.parametrize("name", WORKLOADS)
def test_every_default_case_gives_finite_values_and_more_with_a_backward(name):
    grid = summarise(WORKLOADS[name])["grids"][0]
    grid.pop("backward", None)
    for values in itertools.product(*grid.values()):
        params = dict(zip(grid, values, strict=True))
        results = tree_leaves(build(name, **params)())
        if name != "transformer_step":
            forward, results = results, tree_leaves(build(name, **params, backward=True)())
            assert len(results) > len(forward)
        assert all(result.isfinite().all() and result.any() for result in results)


def test_the_gru_loop_matches_the_librarys_with_the_same_weights():
    loop, library = (build("unrolled_gru", impl=impl, T=16, backward=True)() for impl in ("loop", "library"))
    assert_close(loop, library, rtol=1e-5, atol=1e-4)


def test_the_two_layer_norm_loops_match():
    builtin, decomposed = (
        build("layernorm_lstm", impl=i, backward=True)() for i in ("builtin", "decomposed")
    )
    assert_close(builtin, decomposed, rtol=1e-4, atol=1e-4)


def test_the_gate_arithmetic_is_that_of_the_librarys_cells():
    x, h, c = torch.randn(3, 4, 10)
    lstm, gru = torch.nn.LSTMCell(10, 10, bias=False), torch.nn.GRUCell(10, 10, bias=False)
    gates = x @ lstm.weight_ih.T, h @ lstm.weight_hh.T
    assert_close(rnn_cell.lstm(*gates, c), lstm(x, (h, c)))
    assert_close(lstm_pointwise.pointwise(*(gate / 2 for gate in gates * 2), c), lstm(x, (h, c)))
    assert_close(rnn_cell.gru(x @ gru.weight_ih.T, h @ gru.weight_hh.T, h), [gru(x, h)])


def test_the_fused_cell_is_skipped_without_cuda():
    with pytest.raises(SkipTest, match="need CUDA"):
        build("rnn_cell", cell="gru", impl="library")


@pytest.mark.parametrize("dynamic", [False, True])
def test_bytes_moved_are_those_of_the_inputs_and_outputs(monkeypatch, dynamic):
    moved, pointwise = [], lstm_pointwise.pointwise

    def weighing(*inputs):
        moved.append(sum(x.nbytes for x in (*inputs, *pointwise(*inputs))))
        return pointwise(*inputs)

    monkeypatch.setattr(lstm_pointwise, "pointwise", weighing)
    step = build("lstm_pointwise", dynamic=dynamic)
    shapes = {step()[0].shape for _ in range(12)}
    assert (len(shapes), max(shapes)) == (12 if dynamic else 1, (64, 512))
    assert lstm_pointwise.bytes_moved(64, 512, dynamic) == pytest.approx(sum(moved) / 12)


def test_the_written_batch_norm_matches_the_librarys():
    x, ours, theirs = torch.randn(8, 5), small_models.BatchNorm(5), torch.nn.BatchNorm1d(5)
    assert_close(ours(x), theirs(x))
    assert_close(list(ours.buffers()), [theirs.running_mean, theirs.running_var])


def test_the_transformer_learns():
    step = build("transformer_step", blocks=1)
    losses = [step().item() for _ in range(12)]
    assert losses[-1] < losses[0] - 0.1
