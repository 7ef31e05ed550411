"""The microcontroller's example under qemu, and the web's in Chromium and node."""

import json
import re
import sys
from pathlib import Path

from playwright.sync_api import expect

import glowpy
from tests.bundles.toolchains import call, tool
from tests.importer.models import parse

EXAMPLES = Path(__file__).parents[2] / "examples"
STROKES = {
    "0": [
        [(140, 40), (90, 80), (80, 160), (110, 235), (170, 235), (200, 150), (190, 70), (140, 40)]
    ],
    "2": [[(80, 80), (120, 40), (175, 50), (180, 110), (90, 230), (210, 230)]],
    "4": [[(130, 40), (70, 170), (210, 170)], [(180, 90), (165, 245)]],
    "7": [[(80, 50), (200, 50), (130, 240)], [(100, 150), (210, 150)]],
}


def test_digits_on_a_microcontroller_in_32_kb(tmp_path):
    tool("arm-none-eabi-gcc"), tool("qemu-system-arm")
    settings = f"BUILD={tmp_path}", f"PYTHON={sys.executable}"
    said = call(tool("make"), "-C", EXAMPLES / "microcontroller", *settings).stderr
    assert int(re.search(r"(\d+) of 360", said)[1]) >= 354
    used, there = map(int, re.search(r"(\d+) used of the stack's (\d+)", said).groups())
    assert 512 < used < there


def test_a_drawn_digit_is_read_in_a_browser(browser, tmp_path):
    glowpy.bundle(EXAMPLES / "digits/digits.onnx", tmp_path, name="digits", target="wasm32")
    files = {f"build/{path.name}": path for path in tmp_path.iterdir()}
    files[""], site = EXAMPLES / "draw_a_digit/index.html", "http://digits.invalid/"
    page, errors = browser.new_page(), []
    page.on("pageerror", errors.append)
    page.route("**", lambda route: route.fulfill(path=files[route.request.url.removeprefix(site)]))
    page.goto(site)
    expect(page.locator("#status")).to_contain_text("as you draw", timeout=60_000)
    pad = page.locator("#pad").bounding_box()
    for digit, strokes in STROKES.items():
        page.click("#clear")
        expect(page.locator("#answer")).to_be_empty()
        for stroke in strokes:
            for number, (x, y) in enumerate(stroke):
                page.mouse.move(pad["x"] + x, pad["y"] + y)
                if number == 0:
                    page.mouse.down()
            page.mouse.up()
        expect(page.locator("#answer")).to_have_text(digit)
    assert not errors


def test_the_javascript_module_refuses_bad_input_and_goes_on(tmp_path):
    node, graph = (
        tool("node"),
        parse("(int64[n] i) => (float[n] y) { y = Gather(t, i) }", t=[0.5, 2]),
    )
    graph.graph.output[0].type.tensor_type.elem_type = graph.graph.initializer[0].data_type
    odd = graph.graph.input[0].name = graph.graph.node[0].input[1] = '"`${x}</script>\n*/'
    graph.graph.output[0].name = graph.graph.node[0].output[0] = "__proto__"
    glowpy.bundle(graph, tmp_path, target="wasm32")
    (tmp_path / "try.mjs").write_text(
        """import { load, inputs } from "./net.mjs";
        const model = await load(), name = inputs[0].name;
        const fed = (ids, shape) => ({ [name]: { data: BigInt64Array.from(ids, BigInt), shape } });
        const said = [name, await load({ weights: new Uint8Array(64) }).catch((e) => e.status)];
        const floats = { [name]: { data: new Float64Array(1), shape: [1] } };
        for (const feeds of [{}, floats, fed([0], [2]), fed([0], [1, 1]), fed([2], [1])])
          try { model.run(feeds); } catch (error) { said.push(error.status ?? error.name); }
        console.log(JSON.stringify([...said, [...model.run(fed([1, 0], [2])).__proto__.data]]));"""
    )
    refusals = ["WRONG_WEIGHTS", *["TypeError"] * 3, "BAD_SHAPE", "BAD_VALUE"]
    assert json.loads(call(node, tmp_path / "try.mjs").stdout) == [odd, *refusals, [2, 0.5]]
