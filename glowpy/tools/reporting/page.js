// Names come from the model, so they reach the page only as text nodes, never as markup.

const byId = (id) => document.getElementById(id);
const { profile, stages, ...report } = JSON.parse(byId("data").textContent);
const operators = new Map(Object.entries(report.operators));

const COLOURS = ["#3d7fd0", "#e8963a", "#3fa796", "#9670cf", "#d96a9c", "#8fae3c"];
const OTHER_COLOUR = "#9aa3b2";
const LINE_HEIGHT = 22;
const SPARE_LINES = 10;
const LEAST_DRAG_PIXELS = 5;
const ROOMY_INSTRUCTIONS = 250;

// ---- Words and numbers

const sum = (rows, field) => rows.reduce((total, row) => total + row[field], 0);
const largest = (numbers) => numbers.reduce((a, b) => Math.max(a, b), -Infinity);
const percent = (share) => `${(100 * share).toFixed(1)}%`;
const count = (number) => number.toLocaleString("en");

function scaled(number, unit) {
  const rounded = Number(number.toPrecision(3));
  const power = Math.max(-3, Math.min(4, Math.floor(Math.log10(rounded || 1) / 3)));
  const prefix = ["n", "µ", "m", "", "k", "M", "G", "T"][power + 3];
  return `${Number((rounded / 1000 ** power).toPrecision(3))} ${prefix}${unit}`;
}

function nodeName(name) {
  return operators.has(name) ? `${name} (${operators.get(name)})` : name;
}

// ---- Elements

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function shape(parent, tag, attributes) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  place(made, attributes);
  return parent.appendChild(made);
}

function place(target, attributes) {
  for (const [name, value] of Object.entries(attributes)) target.setAttribute(name, value);
}

function swatch(colour) {
  const made = element("span", "swatch");
  made.style.background = colour;
  return made;
}

/** An empty drawing that fills the chart. It runs from 0 to 100 each way, and y runs down. */
function drawing(chart) {
  chart.replaceChildren();
  return shape(chart, "svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none" });
}

function tick(chart, axis, share, text) {
  const label = chart.appendChild(element("span", `tick ${axis}`, text));
  label.style[axis === "x" ? "left" : "bottom"] = `${100 * share}%`;
}

/** About `wanted` round numbers in a range. */
function roundNumbers(low, high, wanted, leastStep = 0) {
  const rough = Math.max((high - low) / wanted, leastStep);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const numbers = [];
  for (let n = Math.ceil(low / step); n * step <= high; n++) numbers.push(n * step);
  return numbers;
}

// ---- What is shown

const totalSeconds = sum(profile.instructions, "seconds") || 1;
const kinds = [...profile.kinds].sort((a, b) => b.seconds - a.seconds);
const kindColours = new Map(COLOURS.slice(0, kinds.length).map((c, n) => [kinds[n].name, c]));
const colourOf = (row) => kindColours.get(row?.mnemonic) ?? OTHER_COLOUR;

/** A stage, with its timed rows and its timeline's columns by the instructions' positions. */
let stage;
let picked = { position: null, block: null };
let zoomed;
let listed = [];

function showStage(number) {
  const own = profile.instructions.filter((row) => row.stage === number);
  stage = { ...stages[number], rows: new Map(own.map((row) => [row.position, row])) };
  stage.columns = new Map(stage.work.map((position, column) => [position, column]));
  stage.folded = stage.instructions.map((text) => text.toLowerCase());
  drawMemory();
  drawTime();
  drawRoofline();
  zoom(0, stage.work.length);
  filterListing();
  pick([...own].sort((a, b) => b.seconds - a.seconds)[0]?.position ?? null);
}

/** By default, with the block of the arena that the instruction writes. */
function pick(position, block = stage.blocks.find((each) => each.writers.includes(position))) {
  picked = { position, block };
  for (const chart of [memory, time, roofline]) chart.showPick();
  showDetails();
  const top = listed.indexOf(position) * LINE_HEIGHT;
  const { scrollTop, clientHeight } = byId("listing");
  if (top >= 0 && (top < scrollTop || top > scrollTop + clientHeight - LINE_HEIGHT)) {
    byId("listing").scrollTop = top - clientHeight / 2;
  }
  drawLines();
}

// ---- The timelines, whose x is an instruction's place among those that do work

const memory = { chart: byId("memory") };
const time = { chart: byId("time") };
const NOWHERE = { width: 0, height: 0 };

function startTimeline(timeline, top, unit) {
  const svg = (timeline.svg = drawing(timeline.chart));
  for (const value of roundNumbers(0, top, 4, unit === "B" ? 1 : 0)) {
    const d = `M0 ${100 - (100 * value) / top} h${stage.work.length}`;
    shape(svg, "path", { class: "grid", d });
    tick(timeline.chart, "y", value / top, value ? scaled(value, unit) : "0");
  }
  timeline.band = shape(svg, "rect", { class: "band", height: 100 });
  return (x, width, from, size) => {
    const height = (100 * size) / top;
    return { x, width, y: 100 - (100 * from) / top - height, height };
  };
}

function finishTimeline(timeline, boxOfPick) {
  const cursor = shape(timeline.svg, "rect", { class: "cursor" });
  timeline.showPick = () => {
    const column = stage.columns.get(picked.position);
    place(timeline.band, { x: column ?? 0, width: column === undefined ? 0 : 1 });
    place(cursor, boxOfPick() ?? NOWHERE);
  };
}

function drawMemory() {
  const box = startTimeline(memory, 1.04 * stage.size || 1, "B");
  const boxOf = ({ first, last, offset, size }) => {
    const [start, end] = [stage.columns.get(first), stage.columns.get(last) + 1];
    return box(start, end - start, offset, size);
  };
  for (const block of stage.blocks) {
    const fill = colourOf(stage.rows.get(block.first));
    shape(memory.svg, "rect", { class: "mark", fill, ...boxOf(block) }).block = block;
  }
  const { y } = box(0, 0, stage.lower_bound, 0);
  shape(memory.svg, "path", { class: "limit", d: `M0 ${y} h${stage.work.length}` });
  finishTimeline(memory, () => picked.block && boxOf(picked.block));
  const bound = scaled(stage.lower_bound, "B");
  byId("arena").textContent = `Offset against time. The dashed line is the lower bound, ${bound}.`;
}

function drawTime() {
  const rows = [...stage.rows.values()];
  const box = startTimeline(time, 1.04 * largest([1e-9, ...rows.map((row) => row.seconds)]), "s");
  const boxOf = (row) => box(stage.columns.get(row.position), 1, 0, row.seconds);
  for (const row of rows) {
    const colour = colourOf(row);
    shape(time.svg, "rect", { class: "mark", fill: colour, stroke: colour, ...boxOf(row) });
  }
  finishTimeline(time, () => {
    const row = stage.rows.get(picked.position);
    return row && boxOf(row);
  });
}

function zoom(start, end) {
  zoomed = { start, width: Math.max(end - start, 1) };
  for (const { svg } of [memory, time]) {
    svg.setAttribute("viewBox", `${start} 0 ${zoomed.width} 100`);
    svg.classList.toggle("roomy", zoomed.width <= ROOMY_INSTRUCTIONS);
  }
  time.chart.querySelectorAll(".tick.x").forEach((old) => old.remove());
  for (const column of roundNumbers(start, end - 1, 8, 1)) {
    tick(time.chart, "x", (column + 0.5 - start) / zoomed.width, count(stage.work[column]));
  }
  byId("unzoom").hidden = end - start === stage.work.length;
}

function listenToTimeline(timeline) {
  const { chart } = timeline;
  const columnAt = (event) => {
    const { left, width } = chart.getBoundingClientRect();
    const offset = Math.floor(((event.clientX - left) / width) * zoomed.width);
    return zoomed.start + Math.max(0, Math.min(offset, zoomed.width - 1));
  };
  let pressed = null;
  const dragged = (event) => {
    if (!pressed || Math.abs(event.clientX - pressed.clientX) < LEAST_DRAG_PIXELS) return null;
    const [start, last] = [pressed, event].map(columnAt).sort((a, b) => a - b);
    return { x: start, width: last + 1 - start };
  };
  chart.onpointerdown = (event) => {
    pressed = { clientX: event.clientX, block: event.target.block };
    chart.setPointerCapture(event.pointerId);
  };
  chart.onpointermove = (event) => place(timeline.band, dragged(event) ?? {});
  chart.onpointercancel = () => (pressed = null);
  chart.onpointerup = (event) => {
    const range = dragged(event);
    const position = stage.work[columnAt(event)] ?? null;
    const block = pressed?.block;
    if (range) zoom(range.x, Math.min(range.x + range.width, stage.work.length));
    else if (block) pick(block.writers.findLast((at) => at <= position) ?? block.first, block);
    else if (pressed) pick(position);
    timeline.showPick();
    pressed = null;
  };
}

// ---- The roofline

const roofline = { chart: byId("roofline") };

/** Draws an axis that holds the values, and gives any value's share of the way along it. */
function logarithmic(axis, values, label) {
  const logs = values.map(Math.log10);
  const [low, high] = [-largest(logs.map((log) => -log)) - 0.15, largest(logs) + 0.15];
  const shareOf = (value) => (Math.log10(value) - low) / (high - low);
  for (const power of roundNumbers(low, high, 6, 0.5)) {
    const value = Number((10 ** power).toPrecision(1));
    const share = shareOf(value);
    const d = axis === "x" ? `M${100 * share} 0 v100` : `M0 ${100 - 100 * share} h100`;
    shape(roofline.svg, "path", { class: "grid", d });
    tick(roofline.chart, axis, share, label(value));
  }
  return shareOf;
}

function drawRoofline() {
  const svg = (roofline.svg = drawing(roofline.chart));
  const { operations: peak, bytes: bandwidth } = profile.limits;
  const rows = [...stage.rows.values()].filter((row) => row.operations && row.seconds && row.bytes);
  const intensity = (row) => row.operations / row.bytes;
  const rate = (row) => row.operations / row.seconds;
  const ridge = peak / bandwidth;
  const x = logarithmic("x", [ridge / 5, ridge * 5, ...rows.map(intensity)], String);
  const y = logarithmic("y", [peak / 10, peak, ...rows.map(rate)], (n) => scaled(n, ""));
  const at = (across, up) => `${100 * x(across)} ${100 - 100 * y(up)}`;
  const roof = `M${at(ridge / 1e9, peak / 1e9)} L${at(ridge, peak)} H100`;
  shape(svg, "path", { class: "limit", d: roof });

  // A stroke of no length stays a circle, however the drawing is stretched.
  const dot = (row) => `M${at(intensity(row), rate(row))} h0`;
  const slowest = largest(rows.map((row) => row.seconds));
  for (const row of rows.sort((a, b) => b.seconds - a.seconds)) {
    const look = { stroke: colourOf(row), "stroke-width": 6 + 10 * Math.sqrt(row.seconds / slowest) };
    shape(svg, "path", { class: "mark", d: dot(row), ...look }).onclick = () => pick(row.position);
  }
  const cursor = shape(svg, "path", { class: "cursor" });
  roofline.showPick = () => {
    const row = rows.find((each) => each.position === picked.position);
    cursor.setAttribute("d", row ? dot(row) : "");
  };
}

// ---- The listing, which holds only the lines in view

function filterListing() {
  const words = byId("search").value.toLowerCase().split(/\s+/);
  const all = byId("bookkeeping").checked ? [...stage.instructions.keys()] : stage.work;
  listed = all.filter((position) => {
    const row = stage.rows.get(position);
    const nodes = row ? [row.node, ...row.fused].map(nodeName).join(" ").toLowerCase() : "";
    return words.every((word) => stage.folded[position].includes(word) || nodes.includes(word));
  });
  const seconds = (position) => stage.rows.get(position)?.seconds ?? 0;
  if (byId("slowest").checked) listed.sort((a, b) => seconds(b) - seconds(a));
  const share = percent(listed.reduce((total, at) => total + seconds(at), 0) / totalSeconds);
  byId("matches").textContent = `${count(listed.length)} of ${count(all.length)}, ${share} of the time`;
  byId("lines").style.height = `${listed.length * LINE_HEIGHT}px`;
  byId("listing").scrollTop = 0;
  drawLines();
}

function drawLines() {
  const { scrollTop, clientHeight } = byId("listing");
  const first = Math.max(0, Math.floor(scrollTop / LINE_HEIGHT) - SPARE_LINES);
  const last = Math.ceil((scrollTop + clientHeight) / LINE_HEIGHT) + SPARE_LINES;
  const lines = listed.slice(first, last).map((position, index) => {
    const row = stage.rows.get(position);
    const line = element(
      "div",
      position === picked.position ? "line picked" : "line",
      element("span", "", count(position)),
      element("span", "", row ? scaled(row.seconds, "s") : ""),
      swatch(row ? colourOf(row) : "none"),
      element("span", "", stage.instructions[position]),
    );
    line.style.top = `${(first + index) * LINE_HEIGHT}px`;
    line.onclick = () => pick(position);
    return line;
  });
  byId("lines").replaceChildren(...lines);
}

function stepThroughListing(event) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const next = listed[listed.indexOf(picked.position) + step];
  if (step) event.preventDefault();
  if (next !== undefined) pick(next);
}

// ---- The panels of text

function showDetails() {
  const { position, block } = picked;
  const row = stage.rows.get(position);
  const speed = (field, unit) => {
    const rate = row[field] / row.seconds;
    const share = percent(rate / profile.limits[field]);
    return `${scaled(row[field], unit)} at ${scaled(rate, `${unit}/s`)}, ${share} of limit`;
  };
  const facts = [
    ["Node", row && nodeName(row.node)],
    ["Fused", row?.fused.map(nodeName).join("\n")],
    ["Instruction", stage.instructions[position], "code whole"],
    ["Time", row && `${scaled(row.seconds, "s")}, ${percent(row.seconds / totalSeconds)}`],
    ["Compute", row?.seconds && row.operations && speed("operations", "FLOP")],
    ["Operands", row?.seconds && speed("bytes", "B")],
    ["Arena", block && `${count(block.size)} bytes at ${count(block.offset)}`],
    ["Live", block && `from instruction ${count(block.first)} to ${count(block.last)}`],
    ["Buffers", block?.buffers.join("\n"), "code"],
  ];
  const shown = facts.filter(([, text]) => text);
  byId("details").replaceChildren(
    ...shown.flatMap(([term, text, look = ""]) => [element("dt", "", term), element("dd", look, text)]),
  );
}

function showSummary() {
  const shapes = Object.entries(profile.shapes).map(([name, sizes]) => `${name} [${sizes.join(", ")}]`);
  byId("shapes").textContent = byId("shapes").title = shapes.join(" · ");
  const { operations, bytes } = profile.limits;
  const facts = {
    "One call": scaled(profile.seconds, "s"),
    Threads: `${profile.threads}`,
    Instructions: count(profile.instructions.length),
    Arithmetic: scaled(sum(profile.instructions, "operations"), "FLOP"),
    Arena: scaled(largest([0, ...stages.map((each) => each.size)]), "B"),
    "Measured limits": `${scaled(operations, "FLOP/s")}, ${scaled(bytes, "B/s")}`,
  };
  for (const [term, text] of Object.entries(facts)) {
    byId("facts").append(element("div", "", element("dt", "", term), element("dd", "", text)));
  }

  const rest = kinds.slice(COLOURS.length);
  const others = { name: "others", instructions: sum(rest, "instructions"), seconds: sum(rest, "seconds") };
  for (const kind of [...kinds.slice(0, COLOURS.length), ...(rest.length ? [others] : [])]) {
    const { name, instructions, seconds } = kind;
    const texts = [name, `× ${count(instructions)}`, scaled(seconds, "s"), percent(seconds / totalSeconds)];
    const cells = texts.map((text) => element("span", "", text));
    byId("kinds").append(element("div", "", swatch(colourOf({ mnemonic: name })), ...cells));
  }
}

function start() {
  showSummary();
  if (!stages.length) return;
  const times = stages.map(() => 0);
  for (const row of profile.instructions) times[row.stage] += row.seconds;
  const chooser = byId("stage");
  times.forEach((seconds, n) => chooser.add(new Option(`Stage ${n}: ${scaled(seconds, "s")}`)));
  chooser.hidden = stages.length === 1;
  chooser.selectedIndex = times.indexOf(largest(times));
  chooser.onchange = () => showStage(chooser.selectedIndex);
  [memory, time].forEach(listenToTimeline);
  byId("unzoom").onclick = () => zoom(0, stage.work.length);
  for (const id of ["search", "bookkeeping", "slowest"]) byId(id).oninput = filterListing;
  byId("listing").onscroll = window.onresize = drawLines;
  byId("listing").onkeydown = byId("search").onkeydown = stepThroughListing;
  showStage(chooser.selectedIndex);
}

start();
