"""The report, in a real browser."""

from pathlib import Path

import onnx
import pytest
from playwright.sync_api import expect

from glowpy import ir, tools
from tests.tools.models import FEEDS, layers, staged


@pytest.fixture
def show(browser):
    """Opens a report, which must cause no error and fetch nothing."""
    page, surprises = browser.new_page(viewport={"width": 1360, "height": 820}), []
    path = Path("report.html").absolute()
    page.on("pageerror", surprises.append)
    page.on("console", surprises.append)
    page.on("request", lambda request: request.url == path.as_uri() or surprises.append(request))

    def open_report(*arguments):
        report = tools.report(*arguments, calls=1, threads=1)
        report.write(path)
        page.goto(path.as_uri())
        return page, report

    yield open_report
    page.close()
    assert list(map(str, surprises)) == []


def click(page, locator):
    """With the mouse, since the charts go by where it is."""
    box = locator.bounding_box()
    page.mouse.click(box["x"] + 3, box["y"] + box["height"] - 1)


def test_picking_and_searching(show):
    page, report = show(layers(), FEEDS)
    details, bars, blocks = map(page.locator, ("#details", "#time .mark", "#memory .mark"))
    expect(bars).to_have_count(4)
    expect(blocks).to_have_count(len(report.stages[0].blocks))
    expect(page.locator("#roofline .mark")).to_have_count(2)
    expect(page.locator("#memory .limit")).to_have_count(1)

    click(page, bars.nth(2))
    expect(details).to_contain_text("normalise (Softmax)")
    expect(page.locator(".line.picked")).to_contain_text("soft_max")
    click(page, blocks.first)
    expect(details).to_contain_text("first (MatMul)")
    expect(details).to_contain_text("%b: f32<5x16>")

    page.fill("#search", "SQUASH")
    expect(page.locator(".line")).to_have_count(1)
    page.click(".line")
    expect(details).to_contain_text("second (MatMul)")


def test_names_stay_text(show):
    names = [
        "</script><h1>heading</h1>",
        "<!--<script>",
        '"><img src=x>',
        "{{ 1 + 1 }} &amp; __proto__",
    ]
    model = layers()
    for node, name in zip(model.graph.node[::2], names, strict=False):
        node.name = name
    model.graph.input[0].name = model.graph.node[0].input[0] = "<i>x</i>"
    onnx.save(model, "<u>.onnx")
    page, _ = show("<u>.onnx")
    expect(page.locator("h1")).to_have_text("<u>.onnx")
    expect(page.locator("#shapes")).to_contain_text("<i>x</i>")
    for name in names:
        page.fill("#search", name)
        page.click(".line")
        expect(page.locator("#details")).to_contain_text(name)
    expect(page.locator("img, i, u")).to_have_count(0)


def test_stages_are_shown_one_at_a_time(show):
    page, _ = show(*staged())
    for stage, instruction in enumerate(["cum_sum", "soft_max"]):
        page.select_option("#stage", index=stage)
        expect(page.locator("#lines")).to_contain_text(instruction)


def test_a_long_listing_holds_only_the_lines_in_view(show):
    function = ir.Function()
    b = ir.Builder(function)
    x = b.input("x", ir.TensorType("float32", (2, 8)))
    y = b.output("y", x.type)
    t = b.alloc_activation(x.type)
    b.soft_max(t, x)
    for number in range(1, 1000):
        b.soft_max(*((y, t) if number % 2 else (t, y)), name=f"step{number}")
    b.dealloc_activation(t)
    page, _ = show(function)
    assert 0 < page.locator(".line").count() < 60
    page.eval_on_selector("#listing", "listing => { listing.scrollTop = listing.scrollHeight }")
    expect(page.locator(".line").last).to_contain_text("step999")

    box = page.locator("#time").bounding_box()
    page.mouse.move(box["x"] + box["width"] - 20, box["y"] + 9)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] + 9, box["y"] + 9)
    page.mouse.up()
    expect(page.locator("#unzoom")).to_be_visible()
    click(page, page.locator("#time .mark").nth(990))
    expect(page.locator("#details")).to_contain_text("step990")
