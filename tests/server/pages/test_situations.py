"""Pages of databases that are empty, young, large or odd."""

import re
from datetime import UTC, datetime

import pytest

from tests.factories import START, make_result, make_run
from tracker.server.pages.thinning import MOST_POINTS
from tracker.server.pages.trend_charts import LATEST_POINTS
from tracker.store.runs import delete_run

PAGES = ("/", "/alerts", "/trends", "/scaling", "/runs", "/compare")


def sweep(seconds=1.0):
    return [
        make_result("rnn", {"T": size}, [{"compile_time_s": seconds * size, "graph_op_count": 6 * size + 1}])
        for size in (16, 64, 256)
    ]


def test_an_empty_database_shows_the_commands_that_fill_it(site):
    for path in set(PAGES) - {"/alerts"}:
        assert "ctrack run unrolled_rnn" in site.text(path)
    assert "No alerts" in site.text("/alerts")


def test_a_single_run_is_already_plotted(site):
    site.add(make_run(0, sweep()))
    assert "nothing to compare them with yet" in site.text("/")
    assert [chart["curves"][0]["y"] for chart in site.figures("/")] == [[16, 64, 256], [97, 385, 1537]]
    assert "T=16 16 s T=64 64 s T=256 256 s" in site.text("/trends")
    assert "grows as T^1.00" in site.text("/scaling")
    assert "No earlier run" in site.text("/compare")


def test_an_exponent_that_noise_could_explain_is_not_the_headline(site):
    noisy = {8: [2.0, 4.1, 6.0], 16: [2.5, 5.3, 8.0], 32: [5.0, 13.5, 20.0]}
    site.add(make_run(0, [make_result("rnn", {"T": size}, times) for size, times in noisy.items()]))
    assert "rnn: too noisy to tell how compile time grows" in site.text("/scaling")


def test_scaling_finds_the_sweep_behind_a_later_run_without_one(site):
    site.add(make_run(0, sweep()), make_run(1, sweep(2)[:1]))
    assert site.figures("/scaling")[0]["curves"][0]["y"] == [16, 64, 256]


@pytest.mark.parametrize("counts", [{"compile_count": 0}, {"compile_count": 1, "graph_op_count": 0}])
def test_compiling_nothing_is_never_a_fast_compile(site, counts):
    before = {"compile_time_s": 8.0, "compile_count": 1, "graph_op_count": 50}
    after = {"compile_time_s": 0.004} | counts
    site.add(*(make_run(i, [make_result(samples=[m])], id=f"r{i}") for i, m in enumerate([before, after])))
    [chart] = site.figures("/trends")
    assert chart["lines"][0]["values"] == [8.0, None]
    assert chart["troubles"] == [{"line": 0, "at": 1, "text": "nothing compiled"}]
    for path in ("/", "/trends", "/runs/r1"):
        text = site.text(path).partition("All metrics")[0]
        assert "nothing compiled" in text and "4 ms" not in text
    assert "head nothing compiled" in site.text("/compare")


def test_a_run_shows_speed_up_and_break_even_by_backend(site):
    compiled = {"compile_time_s": 10.0, "compile_count": 1, "run_time_s": 0.25, "eager_time_s": 0.75}
    eager = {"compile_count": 0, "run_time_s": 0.75, "eager_time_s": 0.75}
    results = [make_result(samples=[compiled]), make_result(samples=[eager], backend="none")]
    site.add(make_run(0, results, id="r"))
    text = site.text("/runs/r")
    assert "inductor 250 ms 750 ms 3\N{MULTIPLICATION SIGN} 10 s 20 steps" in text
    assert "none (eager) 750 ms" in text
    assert "nothing compiled" not in text


def test_a_failing_case_is_on_the_overview_until_it_is_dropped(site):
    failed = make_result("rnn", {"T": 1024}, [{"status": "oom", "message": "killed"}])
    site.add(make_run(0, [*sweep(), failed]))
    assert "1 failing case oom rnn T=1024" in site.text("/")
    site.add(make_run(24 * 8, sweep()))
    assert "failing case" not in site.text("/")


def test_a_workload_with_only_its_own_metric_is_plotted_by_that(site):
    site.add(make_run(0, [make_result(samples=[{"tokens": 1234.0}])], id="r"))
    assert site.figures("/trends")[0]["lines"][0]["values"] == [1234]
    assert "1,234" in site.text("/") and "1,234" in site.text("/runs/r")
    assert "ctrack run" not in site.text("/runs/r")


def test_versions_form_one_line_in_their_own_order(site):
    versions = ["2.10.0", "2.9.1", "2.1.2"]
    site.add(
        *(make_run(i, order="version", environment={"name": v, "torch": v}) for i, v in enumerate(versions))
    )
    [chart] = site.figures("/trends")
    assert (chart["x"], chart["places"]["torch"]) == ("torch", versions[::-1])


def test_pull_requests_are_shown_only_when_asked_for(site):
    site.add(make_run(0, id="main"), make_run(1, id="pull", track="pr-7"))
    assert [chart["places"]["runs"] for chart in site.figures("/trends")] == [["main"]]
    assert [chart["places"]["runs"] for chart in site.figures("/trends?track=pr-7")] == [["pull"]]


def test_a_period_counts_back_from_now(site):
    now = (datetime.now(UTC) - START).total_seconds() / 3600
    site.add(*(make_run(now - 24 * days, id=f"d{days}") for days in (40, 20, 2)))
    assert site.figures("/trends?period=30d")[0]["places"]["runs"] == ["d20", "d2"]


def test_a_point_opens_the_shard_that_measured_it(site):
    site.add(
        *(make_run(i, [make_result(name)], id=name, commit={"sha": "abc"}) for i, name in enumerate("ab"))
    )
    assert [chart["places"]["runs"] for chart in site.figures("/trends")] == [["a"], ["b"]]


def test_a_long_history_is_cut_by_default_and_thinned_with_its_step_and_spike(site):
    def run(index):
        seconds = 9.0 if index == 77 else 1 + index % 7 / 1000 + 0.3 * (index >= 203)
        torch = "2.12.0" if index < 111 else "2.13.0"
        return make_run(index, [make_result(samples=[seconds])], id=f"r{index}", environment={"torch": torch})

    count = MOST_POINTS + 200
    site.add(*map(run, range(count)))
    [latest] = site.figures("/trends")
    assert latest["places"]["ranks"] == list(range(LATEST_POINTS))
    assert latest["places"]["runs"][-1] == f"r{count - 1}"
    assert "period=all" in site.html("/trends")
    [chart] = site.figures("/trends?period=all")
    runs, [line] = chart["places"]["runs"], chart["lines"]
    drawn = {runs[at]: value for at, value in zip(line["at"], line["values"], strict=True)}
    assert len(drawn) <= MOST_POINTS
    assert (drawn["r77"], drawn["r202"], drawn["r203"]) == (9.0, 1.006, 1.3)
    assert [runs[mark["at"]] for mark in chart["changes"] + chart["events"]] == ["r203", "r111"]


def test_each_of_200_cases_can_be_reached_and_a_failure_comes_first(site):
    results = [make_result("wide", {"n": n}, [float(n)]) for n in range(1, 200)]
    site.add(make_run(0, [*results, make_result("wide", {"n": 200}, [{"status": "error"}])], id="r"))
    charts = [site.figures(f"/trends?cases={page}")[0] for page in range(1, 10)]
    assert [line["name"] for chart in charts for line in chart["lines"]] == [f"n={n}" for n in range(1, 201)]
    listed = [re.findall(r"#details\">n=(\d+)<", site.html(f"/runs/r?page={page}")) for page in range(1, 5)]
    assert [int(n) for page in listed for n in page] == [200, *range(1, 200)]
    assert "wide n=150 History" in site.text("/runs/r?case=150")


def test_extreme_values_empty_results_and_deleted_runs_break_no_page(site):
    for index, value in enumerate([0.0, 1.7e308, 5e-324]):
        metrics = {"compile_time_s": value, "graph_op_count": value, "own": -value}
        results = [make_result("rnn", {"T": size}, [metrics]) for size in (1, 2, 3)]
        site.add(make_run(index, [*results, make_result("none", samples=[])], id=f"r{index}"))
        for path in (*PAGES, f"/runs/r{index}", "/scaling?metric=own"):
            site.html(path)
    for index in range(3):
        delete_run(site.database, f"r{index}")
        for path in PAGES:
            site.html(path)
    assert "No runs yet" in site.text("/")
