import pytest

from tracker.errors import InputError
from tracker.thresholds import Thresholds, load_thresholds

CONFIG = """
[[thresholds]]
workload = "rnn"
metric = "compile_time_s"
regression_percent = 20

[[thresholds]]
metric = "compile_time_s"
regression_percent = 10
budget = 60

[[thresholds]]
metric = "graph_break_count"
regression_percent = "off"

[[thresholds]]
metric = "tokens"
regression_percent = 3
higher_is_better = true
"""


@pytest.mark.parametrize(
    ("metric", "before", "after", "severity"),
    [
        ("compile_time_s", 1.0, 1.05, "regression"),
        ("compile_time_s", 1.0, 1.049, None),
        ("python_calls", 100, 102, "warning"),
        ("graph_op_count", 100, 900, "warning"),
        ("graph_break_count", 0, 1, "regression"),
        ("graph_break_count", 0, 0, None),
        ("compilation_latency", -2.0, -1.0, "regression"),
        ("dynamo_s", 1.0, 9.0, None),
    ],
)
def test_defaults(metric, before, after, severity):
    assert Thresholds().rule("rnn", metric).severity(before, after) == severity


def test_a_workload_outranks_the_general_threshold(tmp_path):
    (path := tmp_path / "ctrack.toml").write_text(CONFIG, encoding="utf-8-sig", newline="\r\n")
    rule = load_thresholds(path).rule
    assert [rule(name, "compile_time_s").regression for name in ("rnn", "other")] == [0.2, 0.1]
    assert [rule("rnn", "compile_time_s").over_budget(seconds) for seconds in (60, 61)] == [False, True]
    assert not rule("rnn", "graph_break_count").judges
    assert [rule("rnn", "tokens").severity(100, after) for after in (96, 110)] == ["regression", None]


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ('[[thresholds]]\nmetric = "a"\nregresion_percent = 1', r"thresholds\[0\]\.regresion_percent"),
        ('[[threshold]]\nmetric = "a"', "threshold: .*thresholds"),
        ("[[thresholds]]\nmetric = a", "line 2"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, named):
    (path := tmp_path / "ctrack.toml").write_text(text)
    with pytest.raises(InputError, match=named):
        load_thresholds(path)
