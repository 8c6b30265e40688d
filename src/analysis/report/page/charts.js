// Charts, drawn by Chart.js.
"use strict";

const palette = ["#2563c9", "#e8791a", "#1f9d74", "#b5479b", "#7a5fd0", "#c9a400", "#d14545", "#2ba3c7"];
const grey = "#a9b2bf";
const sectorBytes = 32;

Chart.defaults.animation = false;
Chart.defaults.maintainAspectRatio = false;
Chart.defaults.color = "#5d6878";
Chart.defaults.borderColor = "#edf0f4";
Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
Chart.defaults.plugins.legend.display = false;
Chart.defaults.plugins.tooltip.displayColors = false;

const undrawn = [];

/** A place for a chart. Each is drawn in a task of its own, so that the page answers its reader meanwhile. */
function chart(height, description, configuration) {
  const canvas = el("canvas", { role: "img", ariaLabel: description });
  if (undrawn.push([canvas, configuration]) === 1) setTimeout(drawNextChart);
  return el("div.chart", { style: `height: ${height}px` }, canvas);
}

function drawNextChart() {
  const [canvas, configuration] = undrawn.shift();
  if (undrawn.length > 0) setTimeout(drawNextChart);
  if (!canvas.isConnected) return;
  new Chart(canvas, configuration);
  canvas.dataset.drawn = "yes";
}

/** Whole powers of ten around the values, which must be above 0. */
function decadesAround(values) {
  const [least, most] = extremes(values).map(Math.log10);
  return [Math.floor(least), Math.max(Math.ceil(most), Math.floor(least) + 1)];
}

function logAxis(title, [least, most], format = compact) {
  const step = Math.ceil((most - least) / 7);
  return {
    type: "logarithmic",
    min: 10 ** least,
    max: 10 ** most,
    title: { display: true, text: title, padding: 2 },
    ticks: { callback: (value) => format(value), maxRotation: 0, autoSkip: false },
    afterBuildTicks(axis) {
      axis.ticks = [];
      for (let power = least; power <= most; power += step) axis.ticks.push({ value: 10 ** power });
    },
  };
}

/** A line among the points of a scatter plot. */
function guide(points, colour, dash = []) {
  const data = points.map(([x, y]) => ({ x, y }));
  const style = { borderColor: colour, borderWidth: 1.25, borderDash: dash, pointRadius: 0, pointHitRadius: 0 };
  return { data, showLine: true, order: 1, ...style };
}

/** A point's tooltip is its `text`. Each caption is [x, y, text, alignment], and is written above that place. */
function scatterChart(height, description, datasets, scales, captions = []) {
  const writeCaptions = ({ ctx, scales: { x, y } }) => {
    ctx.save();
    Object.assign(ctx, { fillStyle: Chart.defaults.color, font: `11px ${Chart.defaults.font.family}` });
    for (const [atX, atY, text, alignment] of captions) {
      ctx.textAlign = alignment;
      ctx.fillText(text, x.getPixelForValue(atX), y.getPixelForValue(atY) - 4);
    }
    ctx.restore();
  };
  const tooltip = { filter: (item) => item.raw.text, callbacks: { label: (item) => item.raw.text } };
  return chart(height, description, {
    type: "scatter",
    data: { datasets },
    options: { scales, parsing: false, plugins: { tooltip } },
    plugins: [{ id: "captions", afterDatasetsDraw: writeCaptions }],
  });
}

/** Chart.js cuts a long label off, so it gets several lines. */
const inLines = (label) => label.match(/.{1,36}(?=\s|$)|.{1,36}/g) ?? label;

/** Horizontal bars. Each of `sets` has a `label`, a `colour` and `values`; `explain(label)` adds to the tooltip. */
function barChart(description, labels, sets, format, { explain = () => "", most, showsValues = false } = {}) {
  const datasets = sets.map(({ label, colour, values }) => ({ label, data: values, backgroundColor: colour }));
  const callbacks = {
    label: (item) => `${item.dataset.label}: ${format(item.raw)}`,
    footer: ([item]) => explain(labels[item.dataIndex]),
  };
  return chart(40 + labels.length * (14 + 12 * sets.length), description, {
    type: "bar",
    data: { labels: labels.map(inLines), datasets },
    options: {
      indexAxis: "y",
      interaction: { mode: "index", axis: "y", intersect: false },
      scales: {
        x: { min: 0, max: most, ticks: { callback: (value) => format(value), maxTicksLimit: 6, maxRotation: 0 } },
        y: { grid: { display: false }, ticks: { autoSkip: false } },
      },
      layout: { padding: { right: showsValues ? 70 : 0 } },
      plugins: { tooltip: { callbacks } },
    },
    plugins: showsValues ? [{ id: "values", afterDatasetsDraw: (drawn) => writeValues(drawn, format) }] : [],
  });
}

/** Writes each value behind its bar. */
function writeValues(drawn, format) {
  const { ctx } = drawn;
  ctx.save();
  Object.assign(ctx, { fillStyle: Chart.defaults.color, font: `10px ${Chart.defaults.font.family}`, textBaseline: "middle" });
  drawn.data.datasets.forEach(({ data }, n) =>
    drawn.getDatasetMeta(n).data.forEach(({ x, y }, at) => data[at] !== null && ctx.fillText(format(data[at]), x + 4, y)),
  );
  ctx.restore();
}

/** How to show a counter's rate: a factor for its count, and the unit of the result. */
function rateOf(counter) {
  if (counter === "energy_nj") return [1e-9, "W"];
  if (counter.endsWith("_sectors")) return [sectorBytes, "B/s"];
  return [1, counter.endsWith("_flops") ? "FLOP/s" : "/s"];
}

function timelineChart(counter, lines) {
  const [factor, unit] = rateOf(counter);
  const datasets = lines.map(({ label, colour, timeline: { interval_ns, series } }) => {
    const counts = series[counter] ?? [];
    const data = [...counts, 0].map((count, n) => ({ x: n * interval_ns, y: (1e9 * factor * count) / interval_ns }));
    const fill = lines.length === 1 && { target: "origin", above: `${colour}22` };
    return { label, data, fill, borderColor: colour, borderWidth: 1.5, pointRadius: 0, stepped: "before" };
  });
  const end = Math.max(...datasets.map(({ data }) => data[data.length - 1].x));
  const callbacks = {
    title: ([item]) => duration(item.raw.x),
    label: (item) => `${item.dataset.label}: ${withPrefix(item.raw.y, unit)}`,
  };
  const ticks = (format) => ({ callback: format, maxTicksLimit: 5, maxRotation: 0, includeBounds: false });
  return chart(150, `${counter} over time`, {
    type: "line",
    data: { datasets },
    options: {
      parsing: false,
      interaction: { mode: "nearest", axis: "x", intersect: false },
      scales: {
        x: { type: "linear", min: 0, max: end, ticks: ticks((time) => duration(time)) },
        y: { min: 0, ticks: ticks((rate) => (rate === 0 ? "0" : withPrefix(rate, unit))) },
      },
      plugins: { tooltip: { callbacks } },
    },
  });
}

/** A chart for each counter that counted anything. Each line has a `label`, a `colour` and a `timeline`. */
function timelineCharts(lines) {
  const series = lines.flatMap(({ timeline }) => Object.entries(timeline.series));
  const active = new Set(series.filter(([, counts]) => sum(counts) > 0).map(([counter]) => counter));
  // From the cores outwards.
  const level = (counter) => ["warp", "tensor", "shared", "l1", "l2", "dram"].indexOf(counter.split("_")[0]) >>> 0;
  const titled = (name) => el("div", el("h3", name === "energy_nj" ? "power" : name), timelineChart(name, lines));
  return el("div.thirds", [...active].sort((a, b) => level(a) - level(b)).map(titled));
}
