import base64
import re
import shutil
from xml.etree import ElementTree

import matplotlib
import pytest
from playwright.sync_api import sync_playwright

from tailgate.gate.comparison import compare
from tailgate.gate.metric import Metric, pass_rate
from tailgate.gate.policy import Policy, Rule
from tailgate.gate.report import Report
from tailgate.gate.risk import Histogram
from tailgate.views.document import Curves
from tailgate.views.html import to_html
from tailgate.views.plots import plot
from tailgate.views.printable import printable
from tailgate.views.sections.comparison import comparison_document
from tailgate.views.sections.report import report_document
from tests.views.samples import CONTROLS, HOSTILE, decided, full_report, measured, measurement, risk


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def opened(browser, tmp_path):
    """Opens HTML from a file. Any request, dialog or console message then fails the test."""
    page, file, events = browser.new_page(viewport={"width": 1100, "height": 800}), tmp_path / "page.html", []

    def block(route):
        events.append(route.request.url)
        route.abort()

    page.route(lambda url: url != file.as_uri(), block)
    page.on("console", lambda message: events.append(message.text))
    page.on("dialog", lambda dialog: (events.append(dialog.message), dialog.dismiss()))

    def open_html(html):
        file.write_text(html, encoding="utf-8")
        page.goto(file.as_uri())
        return page

    yield open_html
    page.close()
    assert events == []


def page_of(report):
    return to_html(report_document(report))


def drawn(page):
    return page.evaluate("[...document.images].filter(image => image.naturalWidth).length")


def fits(page, width):
    page.set_viewport_size({"width": width, "height": 800})
    return page.evaluate("document.documentElement.scrollWidth") <= width


def test_the_page_holds_the_whole_report(opened):
    page = opened(page_of(full_report()))
    assert page.locator("h2").all_inner_texts() == [
        *("Rules", "Membership risk", "Measured attacks", "Outputs", "Canaries"),
        *("What was judged", "Not checked", "Classes of attack", "Evidence", "Review"),
    ]
    assert page.locator(".tg-verdict strong").inner_text() == "FAIL"
    badges = page.locator(".tg-badge")
    assert badges.all_inner_texts() == ["PASS", "FAIL", "INSUFFICIENT EVIDENCE", "WAIVED"]
    assert len({icon.inner_html() for icon in badges.locator("svg").all()}) == 4
    for words in ("about 27 of 1,000 training records identified", "sha256:abab", "Signature"):
        assert words in page.inner_text("body")
    assert drawn(page) == 4
    assert fits(page, 360)
    assert 2 <= len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) <= 6


def test_the_first_screen_says_who_is_exposed_and_what_to_do(opened):
    page = opened(page_of(measured()))
    first = page.locator("dl")
    assert "highest for class 1: about 250 of every 1,000" in first.inner_text()
    assert first.locator("code").all_inner_texts() == ["min_samples_leaf"]
    assert "class 1: 0.25" in page.inner_text(".tg-gauge")
    assert "ab" * 32 in page.inner_text(".tg-signature")
    assert "`" not in page.inner_text("body")
    assert "How the interval narrowed" in page.locator("figure h3").all_inner_texts()
    assert fits(page, 360)
    assert first.bounding_box()["y"] + first.bounding_box()["height"] < 800


@pytest.mark.parametrize(
    "names", [["loss"], ["lira", "loss"], ["lira_offline_fixed_variance", "base_model", "loss"]]
)
@pytest.mark.parametrize("predicted", [None, Metric(estimate=0.1, lower=0.05, upper=0.2)])
def test_a_legend_lies_inside_its_plot_and_above_the_axes(opened, names, predicted):
    svg = plot(Curves(dict.fromkeys(names, risk().roc), 0.001, predicted)).decode()
    page = opened(f"<!doctype html>{svg[svg.index('<svg') :]}")
    whole, axes = page.locator("svg").bounding_box(), page.locator("#axes_1").bounding_box()
    for text in page.locator("#legend_1 text").all():
        box = text.bounding_box()
        assert box["x"] + box["width"] < whole["x"] + whole["width"]
        assert box["y"] + box["height"] < axes["y"]


def test_hostile_text_stays_text(opened):
    html = page_of(full_report(HOSTILE))
    page = opened(html)
    assert page.locator("h1").text_content() == printable(HOSTILE)
    assert page.locator("script, [onerror], a").count() == 0
    assert not set(html) & set(CONTROLS)
    assert drawn(page) == 4
    assert fits(page, 360)
    roc = base64.b64decode(page.locator("img").nth(2).get_attribute("src").partition(",")[2])
    assert "<script>alert(1)" in "".join(ElementTree.fromstring(roc).itertext())


@pytest.mark.parametrize(
    ("metric", "limit", "overlap"),
    [
        (pass_rate(cases=400, failures=0), {"min": 0.99}, "none"),
        (pass_rate(cases=100, failures=0), {"min": 0.99}, "part"),
        (pass_rate(cases=400, failures=40), {"min": 0.99}, "all"),
        (pass_rate(cases=400, failures=0), {"max_failures": 0}, "none"),
        (pass_rate(cases=400, failures=0, errors=2), {"max_failures": 0}, "part"),
        (pass_rate(cases=400, failures=1), {"max_failures": 0}, "all"),
        (Metric(estimate=0.02, lower=0.01, upper=0.04), {"max": 0.05}, "none"),
        (Metric(estimate=0.02, lower=0.01, upper=None), {"max": 0.05}, "part"),
        (Metric(estimate=0.2, lower=0.1, upper=0.4), {"max": 0.05}, "all"),
    ],
)
def test_a_gauge_draws_the_interval_where_the_rule_found_it(opened, metric, limit, overlap):
    name = "m" if metric.cases else "membership_tpr"
    policy = Policy(rules=[Rule(id="r", metric=name, **limit)])
    page = opened(page_of(Report(metrics={name: metric}).judged(policy)))
    bar, barred = (page.locator(part).bounding_box() for part in (".tg-interval", ".tg-barred"))
    ends = [
        barred["x"] - 2 < x < barred["x"] + barred["width"] + 2 for x in (bar["x"], bar["x"] + bar["width"])
    ]
    assert ["none", "part", "all"][sum(ends)] == overlap


def test_a_rule_without_evidence_draws_no_interval(opened):
    report = Report(metrics={"m": pass_rate(cases=0, failures=0)})
    page = opened(page_of(report.judged(Policy(rules=[Rule(id="r", metric="m", min=0.9)]))))
    assert page.locator(".tg-interval").count() == 0
    assert "no evidence" in page.inner_text(".tg-gauge")


def test_a_comparison_is_a_page_too(opened):
    comparison = compare([(HOSTILE, decided("PASS")), ("later", decided("FAIL"))])
    page = opened(to_html(comparison_document(comparison, gating=True)))
    assert page.locator(".tg-verdict strong").inner_text() == "FAIL"
    assert page.locator(".tg-interval").count() == 2


def test_a_notebook_gets_the_same_plots_and_keeps_its_own_style(opened):
    attacks = measurement()
    cells = [result._repr_html_() for result in (risk(), attacks, attacks.attacks[0], Report())]
    own = "<h1>a</h1><h2>b</h2><p>c</p><table><tr><td>d</table>"
    styles = "[...document.querySelectorAll('#own *')].map(e => e.getBoundingClientRect().height)"
    alone = opened(f"<!doctype html><div id=own>{own}</div>").evaluate(styles)
    page = opened(f"<!doctype html><div id=own>{own}</div>{''.join(cells)}")
    assert page.evaluate(styles) == alone
    assert drawn(page) == 6
    assert (
        page.locator("img")
        .nth(1)
        .get_attribute("src")
        .endswith(base64.b64encode(plot(risk().histogram)).decode())
    )


def test_plots_neither_use_nor_change_the_callers_style():
    plain = plot(risk().histogram)
    with matplotlib.rc_context({"text.usetex": True, "axes.facecolor": "black"}):
        assert plot(risk().histogram) == plain
        assert matplotlib.rcParams["text.usetex"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("tail", [-5, 1, 99])
def test_a_tail_beyond_the_axis_is_drawn(tail):
    histogram = Histogram(edges=[0, 1, 2], logarithmic=False, members=[1, 0], non_members=[0, 1], tail=tail)
    assert "the tail that moved" in "".join(ElementTree.fromstring(plot(histogram)).itertext())
