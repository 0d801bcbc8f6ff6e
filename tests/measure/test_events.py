import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tracker.document import Sample
from tracker.measure.calls import charge_calls
from tracker.measure.events import read_events, sample_from_events, storable

TEXT = st.text(st.characters(codec=None), max_size=5)
VALUES = st.recursive(
    st.none() | st.floats() | st.integers(-(2**70), 2**70) | TEXT,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(TEXT, inner, max_size=2),
)


@given(VALUES, TEXT)
def test_whatever_the_probe_hands_over_can_be_stored(value, text):
    events = [
        {"event": "compile", "record": {"odd": value}},
        {"event": "graph_break", "reason": text, "file": text},
    ]
    sample = sample_from_events([storable(event) for event in events], "error", text, text)
    assert Sample.model_validate_json(sample.model_dump_json()) == sample


def test_half_a_line_loses_nothing_before_it(tmp_path):
    (file := tmp_path / "1.jsonl").write_text(
        json.dumps({"event": "compile", "record": {}}) + '\n{"event": "co'
    )
    assert read_events(file) == [{"event": "compile", "record": {}}]
    assert read_events(tmp_path / "2.jsonl") == []


def test_findings_are_the_same_from_another_checkout():
    def findings(root, address):
        reason = f"0/{address % 7}: ___check_obj_id(f, {address})      # {root}/m.py:3, <F at {address:#x}>"
        event = {
            "reason": reason,
            "file": f"{root}/m.py",
            "line": 3,
            "function": "torch_dynamo_resume_in_f_at_2",
        }
        return sample_from_events([{"event": "recompile", **event}] * 2, roots=[Path(root)]).recompiles

    [finding] = findings("/a", 139_000_000_000_000)
    assert [finding] == findings("/b/c", 140_000_000_000_001)
    assert (finding.file, finding.function, finding.count) == ("m.py", "f", 2)


def test_helpers_are_charged_to_the_nearest_owner():
    # a and b call a recursive helper, which calls a builtin; nobody known calls the last.
    edges = [(0, 1, 3), (0, 2, 10), (1, 2, 30), (2, 2, 40), (2, 3, 400)]
    charged = charge_calls([1, 3, 80, 400, 7], ["a", "b", None, None, None], edges)
    assert charged == {"b": 3 + 360, "a": 1 + 120, "(other)": 7}


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5), st.integers(1, 1000)), max_size=15))
def test_charging_neither_loses_nor_invents_calls(edges):
    calls = [1 + sum(count for _, callee, count in edges if callee == function) for function in range(6)]
    charged = charge_calls(calls, ["a", "b", None, None, None, None], edges)
    assert sum(charged.values()) == pytest.approx(sum(calls), abs=2)
