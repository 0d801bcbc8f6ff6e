import json
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from tracker.document import Sample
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
