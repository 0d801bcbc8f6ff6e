import json

import pytest

from tests.factories import make_result, make_run
from tracker.analysis.comparison import MOST_EXPLAINED, compare_runs, compare_without_base
from tracker.thresholds import Thresholds

STEADY = [1.0, 1.01, 0.99]
USUAL = {"compile_time_s": 8.0, "compile_count": 2, "graph_op_count": 100, "failed_compile_count": 0}


def compare(base, head, thresholds=(), base_run=None, head_run=None):
    """Of one case, from its samples."""
    before = make_run(results=[make_result(samples=base)], **base_run or {})
    after = make_run(results=[make_result(samples=head)], **head_run or {})
    return compare_runs(before, after, Thresholds(thresholds=list(thresholds)))


def verdicts(comparison):
    return {row.metric: row.verdict for row in comparison.rows}


@pytest.mark.parametrize(
    ("base", "head", "verdict"),
    [
        (STEADY, [1.3, 1.31, 1.29], "regression"),
        (STEADY, [1.1, 1.11, 1.09], "regression"),
        ([1.0], [1.3], "regression"),
        ([1.0, 1.05, 0.95], [1.3, 1.365, 1.235], "regression"),
        (STEADY, [1.3, 1.31, 4.0], "regression"),
        ([0.0], [1.0], "regression"),
        (STEADY, [1.0, 1.01, 4.0], "unchanged"),
        (STEADY, [1.04, 1.04, 1.04], "unchanged"),
        (STEADY, [0.93, 0.94, 0.93], "unchanged"),
        ([1.0], [1.08], "inconclusive"),
        ([1.0, 0.7, 1.4], [1.2, 0.8, 1.7], "inconclusive"),
        (STEADY, [0.5, 0.51, 0.49], "improvement"),
    ],
)
def test_a_time_must_pass_its_threshold_and_its_noise(base, head, verdict):
    comparison = compare(base, head)
    assert comparison.verdict == verdict
    assert comparison.exit_status() == (verdict == "regression")


@pytest.mark.parametrize(
    ("metric", "base", "head", "verdict"),
    [
        ("python_calls", [1000], [1009], "unchanged"),
        ("python_calls", [1000], [1020], "warning"),
        ("python_calls", [1000], [1050], "regression"),
        ("python_calls", [1000], [900], "improvement"),
        ("graph_op_count", [100], [300], "warning"),
        ("graph_break_count", [0], [1], "regression"),
        ("graph_break_count", [1], [0], "improvement"),
        ("recompile_count", [1000], [1001], "regression"),
        ("compile_count", [1, 1, 2], [2, 2, 1], "inconclusive"),
    ],
)
def test_counts_are_judged_by_size(metric, base, head, verdict):
    assert compare([{metric: n} for n in base], [{metric: n} for n in head]).verdict == verdict


@pytest.mark.parametrize(
    ("base", "head", "verdict", "status"),
    [
        *[("ok", failure, "regression", 1) for failure in ("timeout", "oom", "error", "mismatch")],
        ("timeout", "mismatch", "regression", 1),
        ("skipped", "error", "regression", 1),
        ("timeout", "ok", "improvement", 0),
        ("error", "error", "inconclusive", 3),
        ("ok", "skipped", "inconclusive", 3),
        ("skipped", "timeout", "inconclusive", 3),
    ],
)
def test_statuses(base, head, verdict, status):
    comparison = compare(
        *([{"status": s, "metrics": {"compile_time_s": t}}] for s, t in ((base, 9), (head, 1)))
    )
    assert (comparison.verdict, comparison.exit_status()) == (verdict, status)
    if status == 3:
        assert comparison.notes == [
            f"Not judged in full, with status {base} in the base and {head} in the head: rnn."
        ]


def test_a_counted_sample_has_no_say_in_the_status():
    assert compare(STEADY, [*STEADY, {"status": "timeout", "counted": True}]).verdict == "unchanged"


@pytest.mark.parametrize("count", ["failed_compile_count", "recompile_limit_count"])
def test_a_time_that_fell_because_a_compile_failed_is_no_gain(count):
    comparison = compare([{"compile_time_s": 8, count: 0}], [{"compile_time_s": 2, count: 1}])
    assert verdicts(comparison) == {count: "regression", "compile_time_s": "inconclusive"}


def compiled(*functions, folder="/a"):
    """Each is a name, its first line and its ops."""
    fields = ("co_name", "co_firstlineno", "graph_op_count")
    common = {"co_filename": f"{folder}/model.py", "entire_frame_compile_time_s": 1.0}
    return [{"compiles": [dict(zip(fields, function, strict=True)) | common for function in functions]}]


@pytest.mark.parametrize(
    ("base", "head", "note"),
    [
        (
            [("forward", 5, 90), ("loss", 30, 10)],
            [("loss", 32, 10)],
            "no longer compiled: forward in model.py",
        ),
        (
            [("forward", 5, 90), ("forward", 30, 10)],
            [("forward", 32, 10)],
            "no longer compiled: forward in model.py",
        ),
        ([("forward", 5, 90), ("loss", 30, 10)], [("forward", 5, 90)], None),
        ([("forward", 5, 90)] * 4, [("forward", 7, 90)], None),
        ([("forward", 5, 50), ("torch_dynamo_resume_in_forward_at_9", 9, 50)], [("forward", 5, 20)], None),
    ],
)
def test_a_function_that_is_lost_with_half_the_ops_is_a_regression(base, head, note):
    comparison = compare(compiled(*base), compiled(*head, folder="/b"))
    assert (comparison.verdict, comparison.rows[0].note) == ("regression" if note else "improvement", note)


def test_a_case_that_compiles_nothing_is_matched_though_it_lost_its_label():
    base = make_run(results=[make_result(samples=[USUAL], backend="aot_eager")])
    head = make_run(results=[make_result(samples=[{"compile_count": 0}])])
    comparison = compare_runs(base, head, Thresholds())
    assert (comparison.verdict, comparison.rows[0].note) == ("regression", "nothing is compiled any more")
    assert comparison.only_base == comparison.only_head == []


def test_lost_ops_without_records_are_no_improvement():
    assert (
        compare([USUAL], [{"compile_time_s": 2, "compile_count": 1, "graph_op_count": 9}]).verdict
        == "inconclusive"
    )


def test_one_sided_cases_are_named_and_alone_are_no_pass():
    a, b, c = (make_result(name) for name in "abc")
    some = compare_runs(make_run(results=[a, b]), make_run(results=[b, c]), Thresholds())
    assert [[key.workload for key in keys] for keys in (some.only_base, some.only_head)] == [["a"], ["c"]]
    assert (some.verdict, some.exit_status()) == ("unchanged", 0)
    none = compare_runs(make_run(results=[a]), make_run(results=[a | {"backend": "eager"}]), Thresholds())
    assert (none.verdict, none.accept().exit_status(), none.exit_status(True)) == ("inconclusive", 3, 0)


def test_a_failure_needs_no_base():
    head = make_run(results=[make_result(samples=[{"status": "error"}])])
    assert compare_without_base(head, Thresholds(), "None yet.").exit_status(allow_missing_base=True) == 1


@pytest.mark.parametrize(
    ("other", "judged", "note"),
    [
        (
            {"machine": {"name": "laptop"}},
            {"python_calls", "compile_count"},
            "Times are not judged: the hardware differs (box against laptop).",
        ),
        (
            {"machine": {"name": "box", "gpu": "H100"}},
            {"python_calls", "compile_count"},
            "Times are not judged: the hardware differs (A100 against H100).",
        ),
        (
            {"environment": {"python": "3.12.1"}},
            {"compile_time_s", "compile_count"},
            "Calls are not judged: Python differs (3.11 against 3.12).",
        ),
    ],
)
def test_what_is_not_comparable_is_said_and_the_rest_is_judged(other, judged, note):
    base, head = ([dict.fromkeys(["compile_time_s", "python_calls", "compile_count"], n)] for n in (1, 2))
    comparison = compare(base, head, base_run={"machine": {"name": "box", "gpu": "A100"}}, head_run=other)
    assert (verdicts(comparison), comparison.notes) == (dict.fromkeys(judged, "regression"), [note])


def test_a_metric_that_one_side_lacks_is_named():
    comparison = compare([{"compile_time_s": 1, "python_calls": 5}], [1.0])
    assert comparison.notes == ["Python calls: not judged, since the head lacks it: rnn."]


def test_a_time_taken_under_load_needs_a_larger_rise():
    def loaded(time, **marks):
        return [{"metrics": {"compile_time_s": time}, **marks}] * 3

    two_cores = {"machine": {"name": "box", "cores": 2}}
    assert compare(STEADY, loaded(1.3, under_load=True)).verdict == "inconclusive"
    assert compare(STEADY, loaded(2.0, under_load=True)).verdict == "regression"
    assert compare(STEADY, loaded(2.0, load=1.5), head_run=two_cores).verdict == "inconclusive"
    assert compare(STEADY, loaded(1.3, load=1.0), head_run=two_cores).verdict == "regression"


@pytest.mark.parametrize(
    ("threshold", "base", "head", "verdict"),
    [
        ({"regression_percent": 50}, 100, 130, "unchanged"),
        ({"regression_percent": 50, "workload": "other"}, 100, 130, "regression"),
        ({"regression_percent": "off", "warning_percent": 10}, 100, 130, "warning"),
        ({"budget": 100.5}, 100, 101, "regression"),
        ({"budget": 10}, 100, 50, "warning"),
        ({"metric": "tokens", "regression_percent": 5, "higher_is_better": True}, 100, 70, "regression"),
        ({"metric": "tokens", "regression_percent": 5, "higher_is_better": True}, 100, 150, "improvement"),
    ],
)
def test_thresholds_budgets_and_directions(threshold, base, head, verdict):
    threshold = {"metric": "compile_time_s"} | threshold
    assert (
        compare([{threshold["metric"]: base}], [{threshold["metric"]: head}], [threshold]).verdict == verdict
    )


def test_a_clear_gain_outweighs_only_smaller_doubts():
    def verdict(gain):
        base, head = {"python_calls": 100, "compile_time_s": 1}, {"python_calls": gain, "compile_time_s": 1.1}
        return compare([base], [head]).verdict

    assert (verdict(50), verdict(94)) == ("improvement", "inconclusive")


def test_a_finding_that_only_moved_is_not_new():
    def breaks(folder, *lines):
        findings = [
            {"reason": f"{why} at {folder}/model.py:{line}", "file": f"{folder}/model.py", "line": line}
            for why, line in lines
        ]
        return [{"metrics": {"graph_break_count": len(lines)}, "graph_breaks": findings}] * 3

    base = breaks("/a", ("print", 10), ("item", 20))
    head = breaks("/b", ("print", 14), ("item", 12), ("item", 20))
    assert [(line.line, line.count) for line in compare(base, head).graph_breaks] == [(12, 1)]


def test_a_function_whose_work_multiplied_outranks_a_busy_one():
    def counted(**functions):
        return [
            {"counted": True, "metrics": {"python_calls": sum(functions.values())}, "functions": functions}
        ]

    base = counted(busy=1_000_000, cause=1_000, steady=500, fell=900)
    head = counted(busy=1_100_000, cause=50_000, steady=501, fell=100)
    assert [(f.name, f.base, f.head) for f in compare(base, head).functions] == [
        ("cause", 1_000, 50_000),
        ("busy", 1_000_000, 1_100_000),
    ]


def test_a_new_torch_lists_only_the_settings_that_changed_value():
    def run(torch, **settings):
        return {"environment": {"torch": torch, "configs": {"inductor_config": json.dumps(settings)}}}

    comparison = compare(
        STEADY,
        STEADY,
        (),
        run("2.8.0", a=1, gone=1, cutlass_dir="/a"),
        run("2.9.0", a=2, new=1, cutlass_dir="/b"),
    )
    assert [(d.name, d.base, d.head) for d in comparison.config] == [("inductor.a", "1", "2")]


def test_details_are_loaded_for_the_worst_cases_only():
    base, head = (
        make_run(
            results=[
                make_result(params={"n": n}, samples=[{"python_calls": 100 + n * rise}]) for n in range(50)
            ]
        )
        for rise in (0, 1)
    )
    asked = []

    def load(cases):
        asked.append(sorted(json.loads(case.params)["n"] for case in cases))
        return base, head

    compare_runs(base, base, Thresholds(), load)
    compare_runs(base, head, Thresholds(), load)
    assert asked == [list(range(50 - MOST_EXPLAINED, 50))]


def paired(before, after):
    base, head = (make_run(results=[make_result(samples=samples)]) for samples in (before, after))
    return compare_runs(base, head, Thresholds(), paired=True).verdict


@pytest.mark.parametrize(
    ("step", "rise", "verdict"),
    [(3e-5, 1.08, "inconclusive"), (3e-5, 1.2, "regression"), (0.1, 1.08, "regression")],
)
def test_a_short_step_may_differ_by_its_memory_layout(step, rise, verdict):
    assert paired([{"run_time_s": step}] * 20, [{"run_time_s": step * rise}] * 20) == verdict


@pytest.mark.parametrize(
    ("unit", "eager", "verdict"),
    [(1e-6, 516, "inconclusive"), (1e-6, 350, "regression"), (1e-3, 516, "regression")],
)
def test_a_short_step_that_slowed_together_with_eager_is_the_machine(unit, eager, verdict):
    base, head = ({"run_time_s": a * unit, "eager_time_s": b * unit} for a, b in ((180, 348), (325, eager)))
    assert compare([base] * 3, [head] * 3).verdict == verdict


def test_a_missing_value_does_not_shift_later_pairs():
    drifting = [1.2**pair for pair in range(20)]
    assert paired(drifting, [{"compile_count": 1}, *drifting[1:]]) == "unchanged"


def test_torchs_lists_of_ignored_settings_are_no_difference_but_its_private_settings_are():
    def run(flag):
        dump = json.dumps({"_save_config_ignore": [flag], "_micro_pipeline_tp": flag})
        return make_run(environment={"configs": {"inductor_config": dump}})

    differences = compare_runs(run(False), run(True), Thresholds()).config
    assert [difference.name for difference in differences] == ["inductor._micro_pipeline_tp"]
