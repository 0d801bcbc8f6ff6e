import json

import pytest

from tests.factories import make_result, make_run


@pytest.fixture
def document(tmp_path):
    def result(size):
        timed = {
            "metrics": {"compile_time_s": 0.5 + size / 16},
            "graph_breaks": [{"reason": "Tensor.item\nmore", "file": "m.py", "line": 4, "function": "f"}],
        }
        counted = {"counted": True, "metrics": {"python_calls": size**2}, "functions": {"ir.py:get": size**2}}
        return make_result(params={"T": size}, samples=[timed, timed, counted])

    (path := tmp_path / "run.json").write_bytes(
        make_run(results=[result(t) for t in (16, 64, 256)]).to_json()
    )
    return path


def test_the_text_marks_estimates(ctrack, document):
    assert ctrack("explain", document).stdout.splitlines() == [
        "rnn, along T",
        "  Metric        Growth  95% interval   Fixed  Measured         Estimate",
        "  Compile time  T^1.00  1.00 to 1.00  500 ms  16.5 s at T=256  about 64.5 s at T=1024",
        "  Python calls  T^2.00  2.00 to 2.00       \N{EN DASH}  65,536 at T=256  about 1.05 M at T=1024",
        "",
        "Calls that grow fastest in rnn, along T",
        "  Function   Growth  95% interval  Fixed  Measured         Estimate",
        "  ir.py:get  T^2.00  2.00 to 2.00      \N{EN DASH}  65,536 at T=256  about 1.05 M at T=1024",
        "",
        "Recompiles: none recorded.",
        "",
        "Graph breaks",
        "  Where        Times  Reason",
        "  m.py:4 in f      3  Tensor.item",
        "",
        "Estimates are extrapolated, not measured. Growth is net of the fixed cost, which takes three sizes.",
    ]


def test_a_stored_run_gives_json_with_an_estimate_at_the_size_asked_for(ctrack, document):
    ctrack("import", document)
    answer = json.loads(ctrack("explain", "main", "--json", "--at", "T=160").stdout)
    time = answer["scaling"][0]
    assert [time[key] for key in ("workload", "param", "metric", "shape", "exponent")] == [
        "rnn", "T", "compile_time_s", "polynomial", 1,
    ]  # fmt: skip
    assert time["estimate"]["value"] == pytest.approx(10.5)
    assert [(f["name"], f["param"], f["exponent"]) for f in answer["functions"]] == [("ir.py:get", "T", 2)]


@pytest.mark.parametrize(
    ("at", "named"), [("t=8", "It sweeps: T"), ("T=-1", "above zero"), ("T", "above zero")]
)
def test_a_bad_size_is_refused(ctrack, document, at, named):
    assert named in ctrack("explain", document, "--at", at, status=2).stderr


def test_a_fit_that_noise_decides_gives_no_exponent_and_no_estimate(ctrack, tmp_path):
    results = [make_result(params={"T": t}, samples=[s]) for t, s in ((16, 5.0), (32, 4.9), (64, 5.6))]
    (tmp_path / "run.json").write_bytes(make_run(results=results).to_json())
    row = ctrack("explain", "run.json").stdout.splitlines()[2].replace("\N{EN DASH}", "")
    assert " ".join(row.split()) == "Compile time too noisy to tell 5.6 s at T=64"
