"use strict";
// Text from the tree reaches the page only through textContent and attributes.
const { days, participants, topics, stat } = JSON.parse(document.getElementById("data").textContent);
const controls = document.getElementById("controls");
const tip = document.getElementById("tip");

// Blue against orange holds under every common colour blindness, and the blues differ in lightness.
const BLUES = ["#b4d3ea", "#7fb4da", "#4a90c6", "#2468ac", "#0b3d7e"];
const GAP = "#f59e2e", OUTSIDE = "#f1f3f5", BREAK = "#1d2733";
const HOUR_STEPS = [1, 4, 10, 16, 22];
const ROW_HEIGHT = 14;

const number = n => n.toLocaleString("en-US");
const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
const clock = seconds => new Date(seconds * 1000).toISOString().slice(11, 19);
const rgba = colour => [1, 3, 5].map(at => parseInt(colour.slice(at, at + 2), 16)).concat(255);

function element(tag, text = "") {
  return Object.assign(document.createElement(tag), { textContent: text });
}

function fill(parent, children) {
  parent.replaceChildren();
  for (const child of children) parent.append(child);
}

// A participant is expected from their first day in any topic. A stray date does not count:
// they are expected in each stretch of the axis only from their first day in it.
const stretchOf = [];
days.forEach((day, column) => stretchOf.push((stretchOf[column - 1] ?? 0) + (day ? 0 : 1)));
participants.forEach((participant, index) => Object.assign(participant, { index, starts: participant.earlier ? [0] : [] }));
for (const topic of topics) {
  topic.byParticipant = participants.map(() => new Map());
  for (const [who, column, records, hours, first, last, ...statistics] of topic.cells) {
    topic.byParticipant[who].set(column, { records, hours, first, last, statistics });
    const starts = participants[who].starts;
    starts[stretchOf[column]] = Math.min(starts[stretchOf[column]] ?? column, column);
  }
}
const isExpected = (participant, column) => days[column] !== "" && column >= participant.starts[stretchOf[column]];

// recordSteps gives round lower bounds that part a topic's days into groups of about equal size.
function recordSteps(topic) {
  const counts = Float64Array.from(topic.cells, cell => cell[2]).sort();
  const steps = BLUES.map((_, i) => i === 0 ? 1 : Number((counts[Math.floor(counts.length * i / BLUES.length)] ?? 1).toPrecision(2)));
  return [...new Set(steps)];
}

function scaleOf(topic, measure) {
  const steps = measure === "hours" ? HOUR_STEPS : topic.recordSteps;
  return steps.map((from, i) => {
    const to = i + 1 < steps.length ? steps[i + 1] - 1 : measure === "hours" ? 24 : null;
    const label = to === null ? `${number(from)} or more` : to === from ? number(from) : `${number(from)}–${number(to)}`;
    const colour = BLUES[steps.length === 1 ? 2 : Math.round(i * (BLUES.length - 1) / (steps.length - 1))];
    return { from, label, colour, pixel: rgba(colour) };
  });
}

function drawLegend(legend, scale, measure) {
  const key = (colour, label) => {
    const entry = element("span", label), swatch = element("i");
    swatch.style.background = colour;
    entry.prepend(swatch);
    return entry;
  };
  fill(legend, [
    key(GAP, "gap: no data"), key(OUTSIDE, "before the participant's first data"),
    ...days.includes("") ? [key(BREAK, "months without any data")] : [],
    element("span", measure === "hours" ? "Hours with data:" : "Records:"), ...scale.map(step => key(step.colour, step.label)),
  ]);
}

// drawMap paints one pixel a cell, which the browser scales: a year of 500 participants stays small.
function drawMap(canvas, topic, scale, measure) {
  Object.assign(canvas, { width: days.length, height: topic.rows.length });
  if (days.length === 0 || topic.rows.length === 0) return;
  const image = new ImageData(canvas.width, canvas.height), [gap, outside, skipped] = [GAP, OUTSIDE, BREAK].map(rgba);
  topic.rows.forEach((participant, row) => days.forEach((day, column) => {
    const cell = topic.byParticipant[participant.index].get(column);
    const pixel = cell ? scale.findLast(step => step.from <= cell[measure]).pixel : !day ? skipped : isExpected(participant, column) ? gap : outside;
    image.data.set(pixel, 4 * (row * days.length + column));
  }));
  canvas.getContext("2d").putImageData(image, 0, 0);
}

// drawAxis labels days, Mondays or months: the finest that has room.
function drawAxis(axis, dayWidth) {
  const room = 74, labels = [];
  const isTick = dayWidth >= 36 ? () => true : dayWidth * 7 >= room ? day => new Date(day).getUTCDay() === 1 : day => day.endsWith("-01");
  // Going backwards, a stray early date cannot take the room of the study's first label.
  let next = days.length * dayWidth + (days.length === 1 ? room : 10);
  for (let column = days.length - 1; column >= 0; column--) {
    const day = days[column], x = column * dayWidth, monthly = dayWidth * 7 < room;
    if (day === "" || !(isTick(day) || !days[column - 1]) || next - x < (monthly ? 56 : room)) continue;
    const label = element("span", monthly && isTick(day) ? day.slice(0, -3) : day);
    label.style.left = `${100 * column / days.length}%`;
    labels.push(label);
    next = x;
  }
  fill(axis, labels);
}

function draw(topic) {
  const { find, measure, order, compact } = controls.elements, part = selector => topic.section.querySelector(selector);
  const rank = { name: () => 0, gaps: p => -topic.gaps[p.index], start: p => p.starts.at(-1) ?? days.length }[order.value];
  const wanted = find.value.trim().toLowerCase();
  topic.rows = participants.filter(p => `${p.project}/${p.user}`.toLowerCase().includes(wanted)).sort((a, b) => rank(a) - rank(b));

  const map = part(".map"), scale = scaleOf(topic, measure.value);
  const rowHeight = compact.checked ? Math.max(1, Math.min(ROW_HEIGHT, Math.floor(innerHeight * 0.72 / topic.rows.length))) : ROW_HEIGHT;
  map.style.cssText = `--days: ${days.length}; --rows: ${topic.rows.length}; --row: ${rowHeight}px`;
  map.classList.toggle("compact", rowHeight < ROW_HEIGHT);
  fill(part(".names"), topic.rows.map(({ project, user }) => {
    const name = Object.assign(element("div", user), { title: `${project}/${user}` });
    name.prepend(element("span", `${project}/`));
    return name;
  }));
  fill(part(".counts"), topic.rows.map(p => element("div", number(topic.gaps[p.index]))));
  drawLegend(part(".legend"), scale, measure.value);
  drawMap(part("canvas"), topic, scale, measure.value);
}

// drawAll measures only after it has filled every topic, so that the page is laid out once.
function drawAll() {
  topics.forEach(draw);
  const maps = [...document.querySelectorAll(".map")];
  const widths = maps.map(map => map.querySelector(".axis").clientWidth / days.length);
  maps.forEach((map, i) => {
    map.classList.toggle("wide", widths[i] >= 8);
    drawAxis(map.querySelector(".axis"), widths[i]);
  });
}

function describe(topic, participant, column) {
  const cell = topic.byParticipant[participant.index].get(column);
  const lines = [`${participant.project}/${participant.user}`, days[column] || `no data at all between ${days[column - 1]} and ${days[column + 1]}`];
  if (!cell) return [...lines, "0 records"];
  lines.push(`${count(cell.records, "record")} in ${count(cell.hours, "hour")}`, `${clock(cell.first)} to ${clock(cell.last)} UTC`);
  const [min, mean, max, sum] = cell.statistics;
  return sum === undefined ? lines : [...lines, `${stat}: min ${min}, mean ${mean}, max ${max}, sum ${sum}`];
}

function hover(topic, event) {
  const box = event.currentTarget.getBoundingClientRect(), cursor = topic.section.querySelector(".cursor");
  const column = Math.floor((event.clientX - box.left) / box.width * days.length);
  const row = Math.floor((event.clientY - box.top) / box.height * topic.rows.length);
  tip.hidden = cursor.hidden = event.type === "mouseleave" || !(column in days && row in topic.rows);
  if (tip.hidden) return;
  tip.textContent = describe(topic, topic.rows[row], column).join("\n");
  const beside = (at, size, limit) => `${Math.max(0, at + 14 + size < limit ? at + 14 : at - 14 - size)}px`;
  tip.style.left = beside(event.clientX, tip.offsetWidth, document.documentElement.clientWidth);
  tip.style.top = beside(event.clientY, tip.offsetHeight, innerHeight);
  Object.assign(cursor.style, { left: `${100 * column / days.length}%`, top: `${100 * row / topic.rows.length}%` });
}

function addSection(topic) {
  topic.recordSteps = recordSteps(topic);
  topic.gaps = participants.map(p => days.filter((_, column) => isExpected(p, column) && !topic.byParticipant[p.index].has(column)).length);
  topic.section = document.getElementById("topic").content.firstElementChild.cloneNode(true);
  const part = selector => topic.section.querySelector(selector);
  const totals = [count(topic.cells.reduce((sum, cell) => sum + cell[2], topic.timeless), "record")];
  if (topic.timeless > 0) totals.push(`${number(topic.timeless)} without a time`);
  totals.push(`${number(topic.gaps.filter(Boolean).length)} of ${count(participants.length, "participant")} with gaps`);
  part("h2").textContent = topic.name;
  part(".totals").textContent = totals.join(" · ");
  part("canvas").ariaLabel = `Heat map of ${topic.name}, participants by day`;
  part(".plot").onmousemove = part(".plot").onmouseleave = event => hover(topic, event);
  document.querySelector("main").append(topic.section);
}

const overview = [count(participants.length, "participant"), count(topics.length, "topic")];
if (days.length > 0) overview.push(`${days[0]} to ${days.at(-1)}, days in UTC`);
document.getElementById("overview").textContent = topics.length > 0 ? overview.join(" · ") : "No records match the selection.";
topics.forEach(addSection);
drawAll();
controls.oninput = window.onresize = drawAll;
controls.onsubmit = event => event.preventDefault();
