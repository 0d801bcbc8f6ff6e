import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.factories import make_document, make_result, make_run
from tracker.document import parse_run
from tracker.errors import InputError


def parse(**fields):
    return parse_run(json.dumps(make_document(**fields)))


def with_sample(**sample):
    return {"results": [make_result() | {"samples": [sample]}]}


def nested(depth):
    return json.loads("[" * depth + "]" * depth)


def test_only_the_required_fields_are_needed():
    run = parse_run(
        '{"id": "a", "started_at": "2027-01-02T04:00:00+01:00", "machine": {"name": "box"},'
        ' "results": [{"workload": "w", "samples": [{"metrics": {"tokens": -2}}]}]}'
    )
    assert (run.track, run.environment.name, run.started_at.isoformat()) == (
        "main",
        "default",
        "2027-01-02T03:00:00+00:00",
    )
    assert run.results[0].key == ("w", "{}", "unknown", "inductor", "default", "unknown")
    assert run.results[0].values("tokens") == [-2]


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        (
            with_sample(metrics={"compile_time_s": float("nan")}),
            "results[0].samples[0].metrics.compile_time_s",
        ),
        (with_sample(metrics={"compile_time_s": "1.5"}), "metrics.compile_time_s"),
        (with_sample(metrics={"compile_count": True}), "metrics.compile_count"),
        (with_sample(metrics={"graph_op_count": -1}), "graph_op_count cannot be negative"),
        (with_sample(compiles=[{"graph_op_count": -1}]), "graph_op_count"),
        (with_sample(compiles=[{"a": [float("inf")]}]), "a must be finite"),
        (with_sample(compiles=[{"a": nested(30)}]), "a is nested"),
        (with_sample(compiles=[{"entire_frame_compile_time_s": 1e308}] * 2), "must be finite"),
        (with_sample(metric={"compile_time_s": 1}), "samples[0].metric:"),
        (with_sample(), "needs metrics or compiles"),
        ({"results": [make_result("a\0")]}, "results[0].workload: a name cannot hold a control character"),
        ({"results": [make_result(params={"T": "x" * 2000})]}, "params together"),
        ({"started_at": "0001-01-01T00:00:00+05:00"}, "started_at"),
        ({"id": "../x"}, "id"),
        ({"schema": 2}, "schema"),
        ({"configs": {"sha256:0": "{}"}}, "configs"),
    ],
)
def test_a_fault_names_its_field(fields, named):
    with pytest.raises(InputError) as raised:
        parse(**fields)
    assert named in str(raised.value)


def test_metrics_come_from_the_compiles_only_where_none_are_given():
    compiles = [{"graph_op_count": 97, "entire_frame_compile_time_s": 1.5}]
    assert parse(**with_sample(compiles=compiles)).results[0].values("compile_time_s") == [1.5]
    assert parse(**with_sample(compiles=compiles, metrics={"a": 1})).results[0].samples[0].metrics == {"a": 1}


def test_load_discounts_a_time_but_never_an_exact_count():
    quiet = {"metrics": {"compile_time_s": 1, "compile_count": 1}}
    loaded = {"metrics": {"compile_time_s": 9, "compile_count": 2}, "under_load": True}
    [result] = make_run(results=[make_result(samples=[quiet, loaded])]).results
    assert (result.values("compile_time_s"), result.values("compile_count")) == ([1], [1, 2])


def test_each_distinct_config_dump_stands_once():
    dump = json.dumps({"option": "x" * 1000})
    run = parse(
        **with_sample(compiles=[{"dynamo_config": dump}] * 3), environment={"configs": {"dynamo": dump}}
    )
    assert run.to_json().count(b"x" * 1000) == 1
    assert run.configs[run.results[0].samples[0].compiles[2]["dynamo_config"]] == dump


JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**62), 2**62)
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=8,
)


@given(JSON)
def test_unknown_fields_of_a_compile_survive_the_round_trip(value):
    run = make_run(**with_sample(compiles=[{"new_field": value}]))
    assert parse_run(run.to_json()).results[0].samples[0].compiles == [{"new_field": value}]
