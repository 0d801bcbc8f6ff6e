import json
from xml.etree.ElementTree import fromstring

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from tests.factories import make_result, make_run
from tracker.analysis.comparison import compare_runs
from tracker.reports.junit import render_junit
from tracker.reports.markdown import render_markdown
from tracker.reports.text import render_text
from tracker.thresholds import Thresholds


def side(sha, compiler, dynamo, breaks, calls, autotune, more=()):
    metrics = {"compile_time_s": dynamo + 1, "dynamo_s": dynamo, "inductor_s": 1, "graph_op_count": 97}
    found = [
        {"reason": "Unsupported Tensor.item()\nHint", "file": "model.py", "line": 12, "function": "forward"}
    ]
    timed = {"metrics": metrics | {"graph_break_count": breaks}, "graph_breaks": found * breaks}
    functions = {"torch/_dynamo/guards.py:build_guards": calls}
    counted = {"counted": True, "metrics": {"python_calls": 1_000_000 + calls}, "functions": functions}
    configs = {"inductor_config": json.dumps({"max_autotune": autotune})}
    return make_run(
        results=[make_result("unrolled_rnn", {"T": 16}, [timed, timed, timed, counted]), *more],
        commit={"sha": sha},
        environment={"torch": "2.13.0", "compiler": compiler, "configs": configs},
    )


@pytest.fixture
def comparison():
    base = side("3f9c2ab", "g++ 12", 1.0, 0, 10_000, False)
    head = side("81d0e44", "g++ 13", 1.6, 1, 30_000, True, [make_result("lenet")])
    return compare_runs(base, head, Thresholds())


COMMENT = """\
## Compile time: regression

Graph breaks of unrolled_rnn T=16 went from 0 to 1, and 1 more row.

> The toolchain differs, which alone can move times and calls: compiler g++ 12 to g++ 13.

> Only the head has lenet.

Base: 3f9c2ab, torch 2.13.0. Head: 81d0e44, torch 2.13.0.

| Verdict | Case | Metric | Base | Head | Change | Threshold |
| --- | --- | --- | --: | --: | --: | --: |
| regression | `unrolled_rnn T=16` | Graph breaks | 0 | 1 | +1 | any |
| regression | `unrolled_rnn T=16` | Compile time | 2 s | 2.6 s | +30.0% | 5% (noise 9%) |
| warning | `unrolled_rnn T=16` | Python calls | 1.01 M | 1.03 M | +2.0% | 1% |

<details><summary>1 unchanged row</summary>

| Verdict | Case | Metric | Base | Head | Change | Threshold |
| --- | --- | --- | --: | --: | --: | --: |
| unchanged | `unrolled_rnn T=16` | Ops | 97 | 97 | 0% | 1% |

</details>

### New graph breaks

| Where | Times | Reason |
| --- | --: | --- |
| `model.py:12 in forward` | 1 | Unsupported Tensor.item() |

### Phases that grew

| Phase | Base | Head | Change |
| --- | --: | --: | --: |
| Dynamo | 1 s | 1.6 s | +60.0% |

### Functions whose calls grew, likeliest cause first

| Function | Base | Head | Change |
| --- | --: | --: | --: |
| `torch/_dynamo/guards.py:build_guards` | 10,000 | 30,000 | 3\N{MULTIPLICATION SIGN} |

### Config that differs

| Setting | Base | Head |
| --- | --- | --- |
| `inductor.max_autotune` | `false` | `true` |
"""


def test_the_pull_request_comment(comparison):
    assert render_markdown(comparison) == COMMENT
    assert render_markdown(comparison.accept()).startswith("## Compile time: regression (accepted)\n")


def test_the_terminal_gets_the_verdict_first_and_unchanged_rows_folded(comparison):
    lines = render_text(comparison).splitlines()
    assert lines[0] == "Regression: Graph breaks of unrolled_rnn T=16 went from 0 to 1, and 1 more row."
    assert lines[5:11] == [
        "  Verdict     Case               Metric          Base    Head  Change      Threshold",
        "  regression  unrolled_rnn T=16  Graph breaks       0       1      +1            any",
        "  regression  unrolled_rnn T=16  Compile time     2 s   2.6 s  +30.0%  5% (noise 9%)",
        "  warning     unrolled_rnn T=16  Python calls  1.01 M  1.03 M   +2.0%             1%",
        "",
        "1 unchanged row (--json lists every row)",
    ]


def test_junit_fails_when_the_gate_does(comparison):
    root = fromstring(render_junit(comparison))
    assert root.attrib == {"tests": "5", "failures": "2", "errors": "0", "skipped": "1"}
    first = root.find("*/testcase")
    assert first.get("name") == "unrolled_rnn T=16 (cpu): graph_break_count"
    assert "model.py:12 in forward" in first.find("failure").text
    assert fromstring(render_junit(comparison.accept())).get("failures") == "0"
    nothing = compare_runs(make_run(), make_run(results=[make_result("other")]), Thresholds())
    assert [fromstring(render_junit(nothing, allow)).get("errors") for allow in (False, True)] == ["1", "0"]


def test_a_large_sweep_fits_in_a_comment():
    base, head = (
        make_run(results=[make_result(params={"n": n}, samples=[{"python_calls": c}]) for n in range(1000)])
        for c in (1, 2)
    )
    comment = render_markdown(compare_runs(base, head, Thresholds()))
    assert "And 960 more." in comment
    assert len(comment) < 65_536


PIECES = [
    "|",
    "`",
    "\\",
    "<b>",
    "</details>",
    "*a*",
    "_a_",
    "[a](b)",
    "@all",
    "&amp;",
    "\n# ",
    "\x1b[2J",
    "\0",
    "a",
    " ",
]


@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=6).map("".join))
def test_users_text_stays_text(text):
    def run(sample):
        return make_run(results=[make_result(params={"p": text.replace("\0", "")}, samples=[sample])])

    comparison = compare_runs(run(1.0), run({"status": "error", "message": f"x{text}"}), Thresholds())
    page = fromstring(f"<p>{MarkdownIt().enable('table').render(render_markdown(comparison))}</p>")
    assert {element.tag for element in page.iter()} <= {
        "p",
        "h2",
        "table",
        "thead",
        "tbody",
        "tr",
        "th",
        "td",
        "code",
    }
    assert [len(row) for row in page.iter("tr")] == [8, 8]
    assert "@all" not in "".join(element.text or "" for element in page.iter() if element.tag != "code")
    assert all(line.isprintable() for line in render_text(comparison).split("\n"))
    assert fromstring(render_junit(comparison)).get("failures") == "1"
