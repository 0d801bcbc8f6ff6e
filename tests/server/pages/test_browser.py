"""The dashboard in a real Chromium, signed in through the link that the server prints."""

import re
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from tests.factories import make_result, make_run
from tests.server.pages.story import CULPRIT, MARKUP, RUNS, STEP, sha
from tracker.display import format_value
from tracker.metrics import metric_named

ONE_CASE = "/trends?workload=rnn&param=T=64&param=layers=1"


def chart(page, path=None):
    if path:
        page.goto(path)
    page.locator("[data-chart]").first.scroll_into_view_if_needed()
    return page.locator(".drawn .plot").first


def point_at(page, plot, index):
    box = plot.locator(".trace").first.locator(".point").nth(index).bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    expect(plot.locator(".hovertext")).to_contain_text(sha(index)[:8])


def click_point(page, plot, index):
    point_at(page, plot, index)
    page.mouse.down()
    page.mouse.up()


def test_from_an_alert_to_its_cause_and_its_triage(page, server):
    page.goto("/")
    expect(page.locator("h1")).to_contain_text("2 open regressions")
    alert = page.locator(".brief", has_text=sha(STEP)[:8])
    expect(alert.locator(".spark")).to_be_visible()
    alert.get_by_role("link", name="See why").click()
    expect(page.locator("h1")).to_have_text("Regression")
    expect(page.locator(".causes")).to_contain_text(CULPRIT)
    page.get_by_role("button", name="Copy as Markdown").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    assert CULPRIT in page.evaluate("navigator.clipboard.readText()")

    page.get_by_role("link", name=sha(STEP)[:10]).click()
    page.get_by_role("link", name="regression").click()
    page.get_by_label("Note").fill(MARKUP)
    page.get_by_label("Link").fill("ftp://example.com/1")
    page.get_by_role("button", name="Acknowledged").click()
    expect(page.get_by_role("status")).to_contain_text("Not saved: link")
    assert "422" in page.faults.pop()
    page.get_by_label("Link").fill("https://example.com/bugs/1")
    page.get_by_role("button", name="Acknowledged").click()
    expect(page.get_by_role("status")).to_have_text("Saved.")
    expect(page.locator(".state")).to_have_text("acknowledged")
    [saved] = server.client.get("/api/v1/alerts?state=acknowledged").json()["items"]
    assert (saved["run"], saved["note"], saved["link"]) == (
        f"run-{STEP}",
        MARKUP,
        "https://example.com/bugs/1",
    )

    page.get_by_role("link", name="Overview").click()
    expect(page.locator(".verdict")).to_contain_text("1 acknowledged alert is still worse")


def test_a_click_opens_the_run_and_two_picks_compare(page):
    click_point(page, chart(page, ONE_CASE), 5)
    page.wait_for_url("**/runs/run-5")
    plot = chart(page, ONE_CASE)
    page.get_by_role("button", name="Compare two points").click()
    click_point(page, plot, 35)
    expect(page.get_by_role("status")).to_contain_text("second point")
    click_point(page, plot, 25)
    page.wait_for_url("**/compare?base=run-25&head=run-35")


def test_the_keyboard_reaches_points_too(page):
    chart(page, ONE_CASE).focus()
    page.keyboard.press("End")
    expect(page.get_by_role("status")).to_contain_text(sha(RUNS - 1)[:8])
    for key in ("Space", "ArrowLeft", "ArrowLeft", "Space"):
        page.keyboard.press(key)
    page.wait_for_url(f"**/compare?base=run-{RUNS - 3}&head=run-{RUNS - 1}")


def test_the_url_restores_filters_axes_and_zoom(page):
    page.goto("/trends?workload=rnn&workload=other&param=T=64&param=T=16")
    for label, choice in (("Scale", "percent"), ("X axis", "date")):
        with page.expect_navigation():
            page.get_by_label(label).select_option(choice)
    box = chart(page).locator(".nsewdrag").first.bounding_box()
    page.mouse.move(box["x"] + box["width"] * 0.5, box["y"] + 80)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] * 0.9, box["y"] + 80, steps=3)
    page.mouse.up()
    page.wait_for_url(re.compile(r"workload=rnn&workload=other.*#zoom"))
    state = (
        "plot => [plot.layout.xaxis.type, plot.layout.xaxis.range, plot.data[0].y[0], plot.data[0].y.at(-1)]"
    )
    before = chart(page).evaluate(state)
    page.reload()
    assert chart(page).evaluate(state) == before
    assert before[0] == "date" and before[2:] == [0, pytest.approx(30, abs=3)]
    expect(page.locator(".legend tbody tr")).to_have_count(4)


def test_uploaded_text_stays_text(page):
    trend = f"/trends?{urlencode({'workload': MARKUP})}"
    paths = [
        "/",
        "/alerts",
        "/runs",
        "/runs/markup-1",
        "/compare?head=markup-1",
        "/scaling?run=markup-1",
        trend,
    ]
    for path in paths:
        page.goto(path)
        expect(page.locator("main")).to_contain_text(MARKUP)
        if path.startswith(("/scaling", "/trends")):
            plot = chart(page)
            plot.evaluate("plot => Plotly.Fx.hover(plot, [{ curveNumber: 0, pointNumber: 0 }])")
            expect(plot.locator(".hovertext")).to_contain_text(MARKUP[:-1])
        assert page.locator("main img, .plot a, a[href='/x'], a[href^=javascript]").count() == 0
    expect(plot.locator(".xtick text").first).to_have_text("<b>0</b>")


def test_every_page_fits_a_phone_in_the_dark(page):
    page.set_viewport_size({"width": 360, "height": 740})
    page.emulate_media(color_scheme="dark")
    for path in (
        "/",
        "/alerts",
        "/runs",
        "/runs/markup-1",
        f"/compare?head=run-{STEP}",
        "/scaling",
        "/trends",
    ):
        page.goto(path)
        if path in ("/scaling", "/trends"):
            chart(page).wait_for()
        assert page.evaluate("document.documentElement.scrollWidth") == 360, path
    expect(page.locator("body")).to_have_css("background-color", "rgb(15, 19, 24)")
    expect(chart(page).locator(".ytick text").first).to_have_css("fill", "rgb(154, 166, 181)")


def test_charts_far_down_are_fetched_and_drawn_on_reaching_them(page, server):
    results = [
        make_result(f"w{number:02}", {"n": n}) for number in range(12) for n in "abcdefghijklmnopqrstuvwx"
    ]
    versions = [{"torch": f"2.{minor}"} for minor in range(20)]
    server.upload(*(make_run(-99, results, track="many", order="version", environment=e) for e in versions))
    chart(page, "/trends?track=many&param=n=a").wait_for()
    labels = chart(page).locator(".xtick text").all_text_contents()
    assert len(labels) > 5 and labels == [e["torch"] for e in versions if e["torch"] in labels]
    page.goto("/trends?track=many")
    last = page.locator("[data-chart]").last
    assert last.get_attribute("data-from") and last.locator(".plot").count() == 0
    last.scroll_into_view_if_needed()
    expect(last.locator(".scatterlayer .trace")).to_have_count(24)


def test_charts_write_numbers_as_the_server_does(page):
    page.goto("/runs")
    values = [0.00042, 0.0421, 0.9996, 1.62, 99.96, 6145, 8.57e6, 3.1e9]
    for metric in ("compile_time_s", "python_calls", "peak_rss_bytes"):
        script = "async ([unit, values]) => values.map(v => format.formatValue(unit, v))"
        page.evaluate("import('/static/format.js').then(module => { window.format = module })")
        tried = values[:-1] if metric.endswith("_s") else values
        written = page.evaluate(script, [metric_named(metric).unit, tried])
        assert written == [format_value(metric, value) for value in tried]
