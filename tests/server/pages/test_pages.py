"""What each page says of one history, on both databases."""

import re
from html import unescape

import pytest

from tests.factories import make_result, make_run
from tests.server.pages.story import CULPRIT, EDIT, RUNS, STEP, TIMEOUT, UPGRADE, sha
from tracker.server.pages.warming import warm


def test_the_overview_says_whether_where_since_when_and_why(story):
    text = story.text("/")
    assert "open regressions" in text
    assert f"Since commit {sha(STEP)[:8]}" in text
    [row] = re.findall(r"rnn regression .*? cases (\S+ s) (\S+)% (\S+)%", text)
    assert row[0].startswith("41.") and abs(float(row[1])) < 2 and 28 < float(row[2]) < 32


def test_alerts_are_found_by_period_and_by_whether_they_are_still_worse(story):
    assert "2 alerts , 1 still worse" in story.text("/alerts?track=main")
    healed = story.text("/alerts?track=main&since=2026-01-01&until=2026-01-01")
    assert "1 alert , none still worse" in healed
    assert f"no longer worse , since commit {sha(TIMEOUT + 1)[:8]}" in healed
    assert "Cause no result after 20 s" in healed
    worse = story.text("/alerts?workload=rnn&still_worse=yes")
    assert f"Likeliest function {CULPRIT}" in worse
    assert "Phase that grew most Inductor" in worse
    assert "TORCHINDUCTOR_MAX_FUSION_SIZE 64 → 512" in worse


def test_a_reader_gets_no_triage_form(story):
    assert "data-triage" not in story.html("/alerts")


def test_a_trend_has_a_line_a_case_and_marks_what_happened(story):
    [chart] = story.figures("/trends?workload=rnn")
    assert [line["name"] for line in chart["lines"]] == [
        f"T={size} layers={layers}" for size in (16, 64, 256) for layers in (1, 2)
    ]
    assert chart["places"]["runs"] == [f"run-{index}" for index in range(RUNS)]
    assert chart["events"] == [
        {"at": UPGRADE, "text": "torch 2.13.0"},
        {"at": EDIT, "text": "workload edited"},
    ]
    assert chart["troubles"] == [{"line": 5, "at": TIMEOUT, "text": "timeout"}]
    assert chart["lines"][5]["values"][TIMEOUT] is None
    assert {(mark["line"], mark["at"], mark["tone"]) for mark in chart["changes"]} == {
        (line, STEP, "worse") for line in range(6)
    }
    first = chart["lines"][0]
    assert first["lows"][0] < first["values"][0] < first["highs"][0]


@pytest.mark.parametrize(
    ("query", "names"),
    [
        ("param=T=64", ["T=64 layers=1", "T=64 layers=2"]),
        ("param=T=16&param=T=64&param=layers=2", ["T=16 layers=2", "T=64 layers=2"]),
        ('params={"T":16,"layers":1}&backend=inductor&track=&machine=box', ["T=16 layers=1"]),
        ("metric=python_calls_exponent_T&param=layers=1", ["T=[16, 64, 256] layers=1"]),
        ("backend=eager", []),
        ("machine=other", []),
        ("period=7d", []),
    ],
)
def test_trend_filters(story, query, names):
    charts = story.figures(f"/trends?workload=rnn&{query}")
    assert [line["name"] for chart in charts for line in chart["lines"]] == names


def test_ops_are_shown_a_compile_beside_their_sum(story):
    assert "3,074 1,537 a compile" in story.text("/trends?workload=rnn&metric=graph_op_count")
    assert " 2 3,074 1,537 " in story.text("/runs/run-0")
    assert "1,537 at T=256" in story.text("/scaling?workload=rnn")


def test_scaling_fits_maps_overlays_and_names_the_function(story):
    path = f"/scaling?run=run-{TIMEOUT}&overlay=run-{STEP}"
    text = story.text(path)
    assert re.search(r"rnn: compile time grows as T\^(1\.0|0\.9)\d", text)
    assert re.search(r"T=16 T=64 T=256 layers=1 (\S+ m?s ){3}layers=2 (\S+ s ){2}timeout", text)
    assert f"estimated {CULPRIT} T^2.00" in text
    by_size, ops, by_ops = story.figures(path)
    own, other = by_size["curves"][:2]
    assert (own["x"], own["faint"], other["faint"]) == ([16, 64, 256], False, True)
    assert other["y"][2] / own["y"][2] == pytest.approx(1.3, rel=0.03)
    assert ops["curves"][0]["y"] == by_ops["curves"][0]["x"] == [97, 385, 1537]


def test_a_run_has_its_compiles_failures_and_command(story):
    text = story.text(f"/runs/run-{TIMEOUT}")
    assert "Recompiled tensor 'x' requires_grad mismatch" in text
    assert "Where it hung in fuse_nodes" in text
    assert "ctrack run 'my rnn.py' -p T=16 -p layers=1 --device cpu --backend inductor --cache cold" in text
    assert f"/compare?base=run-{TIMEOUT - 1}&amp;head=run-{TIMEOUT}" in story.html(f"/runs/run-{TIMEOUT}")
    assert "Compare with previous" not in story.text("/runs/run-0")


def test_compare_agrees_with_the_api_and_explains(story):
    query = f"base=run-{STEP - 1}&head=run-{STEP}"
    rows = story.get(f"/api/v1/compare?{query}").json()["rows"]
    regressions = sum(row["verdict"] == "regression" for row in rows)
    text, html = story.text(f"/compare?{query}"), story.html(f"/compare?{query}")
    assert f"What moved {regressions} regressions" in text
    assert f"{len(rows) - regressions} unchanged rows" in text
    assert f"Likeliest function {CULPRIT}" in text
    assert "TORCHINDUCTOR_MAX_FUSION_SIZE 64 512" in text
    assert f'href="https://example.com/team/model/compare/{sha(STEP - 1)}...{sha(STEP)}"' in html
    base, head = (sum(map(float, re.findall(r"width:([\d.]+)%", bar))) for bar in html.split('"bar"')[1:3])
    assert (base, head) == (pytest.approx(100 / 1.3, rel=0.03), pytest.approx(100, abs=0.1))


@pytest.mark.parametrize("query", ["", "?head=main", f"?head=run-{RUNS - 1}"])
def test_compare_defaults_to_the_newest_run_and_the_one_before(story, query):
    text = story.text(f"/compare{query}")
    assert "Unchanged" in text and f"Base {sha(RUNS - 2)[:10]}" in text


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        ("/runs/nope", 404, "no run has the id 'nope'"),
        ("/compare?base=nope&head=run-1", 404, "No run or track is named 'nope'"),
        ("/scaling?run=nope", 404, "no run has the id"),
        ("/alerts?id=999", 404, "no alert has the id"),
        ("/alerts?since=yesterday", 422, "since:"),
        ("/trends?scale=cubic", 422, "scale:"),
        ("/trends?track=%00", 422, "track:"),
        ("/runs?cursor=x", 422, "cursor"),
        ("/runs/run-1?case=0", 422, "case:"),
        ("/runs/run-1?page=99&case=99", 200, "6 cases"),
        ("/trends?workload=nope", 200, "No case matches"),
        ("/trends?param=nope", 200, "No case matches"),
        ("/scaling?metric=nope&param=nope&workload=nope", 200, "too few sizes"),
    ],
)
def test_a_bad_address_gets_a_clear_answer(story, path, status, words):
    assert words in story.text(path, status)


def test_every_link_stays_under_the_prefix_and_leads_to_a_page(story):
    warm(story.database)
    links = set()
    for path in ("/", "/alerts", "/trends", "/scaling", "/runs/markup-1", f"/compare?head=run-{STEP}"):
        html = story.get(path, headers={"X-Forwarded-Prefix": "/ct"}).text
        for link in map(unescape, re.findall(r'(?:href|action)="([^"]*)"', html)):
            assert link.startswith(("/ct/", "?", "#", "https://example.com/")), link
            links.add(path.partition("?")[0] + link if link[0] == "?" else link.removeprefix("/ct"))
    for link in links - {"/workers"}:
        if link.startswith("/"):
            story.html(link)


def test_a_fixed_alert_says_where_it_was_fixed_even_if_a_smaller_change_remains(site):
    for hour, (torch, large, small) in enumerate(
        [("2.3.1", 100, 100), ("2.4.1", 900, 130), ("2.7.1", 100, 130)]
    ):
        results = [
            make_result(name, samples=[{"python_calls": n}]) for name, n in (("a", large), ("b", small))
        ]
        site.add(make_run(hour, results, order="version", environment={"torch": torch}))
    assert "fixed at torch 2.7.1, though a smaller change is still worse" in site.text("/alerts")
