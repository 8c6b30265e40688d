// What the views of sweeps share. Each run lies `at` one value on each axis, and every plot varies one axis around a run
// that the reader chooses.
"use strict";

const times = (ratio) => `${Number(ratio.toPrecision(3))}×`;
const share = (value) => percent(100 * value, 0);
const joules = (value) => scaled(1e6 * value, [" µJ", " mJ", " J", " kJ"]);

const placeOf = (axes, run) => axes.map((axis) => `${axis.name} = ${run.at[axis.n]}`).join(", ");

const axesOf = (data) =>
  data.axes.map((name, n) => axisOf(name, n, data.runs)).filter((axis) => axis.values.length > 1);

/** The named figures that some run has, and then every other number that is not always 0. */
function figuresOf(data, named, runs) {
  const speedup = { key: "speedup", name: "Speed-up", format: times };
  const first = [named[0], speedup, ...named.slice(1)].filter(({ key }) => runs.some((run) => key in run));
  const counts = (key) => runs.some((run) => Number.isFinite(run[key]) && run[key] !== 0);
  const others = data.figures.filter((key) => counts(key) && !key.startsWith("host.") && !first.some((figure) => figure.key === key));
  const plain = (value) => (Math.abs(value) < 1000 ? String(Number(value.toPrecision(3))) : compact(value));
  return [...first, ...others.map((key) => ({ key, name: key.replace("policy_counters.", ""), format: known(plain) }))];
}

function axisOf(name, n, runs) {
  const values = [...new Set(runs.map((run) => run.at[n]))];
  const numeric = values.every(Number.isFinite);
  return { name, n, numeric, values: numeric ? values.sort((a, b) => a - b) : values };
}

/** The runs that have the figure, and lie where `base` does on all but the `free` axes. */
function around(runs, axes, base, figure, free) {
  const held = axes.filter((axis) => !free.includes(axis));
  return runs.filter((run) => figure.key in run && held.every(({ n }) => run.at[n] === base[n]));
}

function explorer(axes, figures, runs) {
  // Around the slowest run, most axes have an effect. The first figure is the time.
  const slowest = runs.reduce((a, b) => (b[figures[0].key] > a[figures[0].key] ? b : a));
  const chosen = { figure: figures[0], lines: axes.find((axis) => !axis.numeric) ?? axes[0], base: [...slowest.at] };
  const panel = el("div");
  const draw = () => refill(panel, ranking(axes, runs, chosen), plots(axes, runs, chosen));
  /** A menu that sets `holder[key]` to one of `options`. */
  const setter = (caption, options, holder, key) =>
    menu(caption, options.map((one) => one.name ?? one), options.indexOf(holder[key]), (position) => {
      holder[key] = options[position];
      draw();
    });
  const menus = [
    setter("Show", figures, chosen, "figure"),
    axes.length > 1 && setter("A line for each", axes, chosen, "lines"),
    axes.length > 1 && axes.map(({ name, n, values }) => setter(name, values, chosen.base, n)),
  ];
  draw();
  return el("div", el("div.scope.menus", menus), panel);
}

function ranking(axes, runs, { figure, base }) {
  const rows = axes
    .map((axis) => ({ axis, values: around(runs, axes, base, figure, [axis]).map((run) => run[figure.key]) }))
    .filter(({ values }) => values.length > 1)
    .map(({ axis, values }) => [axis, ...extremes(values)])
    .sort((a, b) => b[2] - b[1] - (a[2] - a[1]));
  const largest = Math.max(...rows.map(([, , most]) => most)) || 1;
  const span = ([, least, most]) =>
    bar([[least / largest, "var(--line)", ""], [(most - least) / largest, palette[0], ""]]);
  const columns = [
    ["Varied", "code", ([axis]) => axis.name],
    ["From", "number", ([, least]) => figure.format(least)],
    ["To", "number", ([, , most]) => figure.format(most)],
    ["Ratio", "number", ([, least, most]) => (least > 0 ? times(most / least) : unknown)],
    ["", "wide", span],
  ];
  const note = "Each axis is varied alone, with the others held as in the menus.";
  return section("What matters most", note, rows.length > 0 ? table(columns, rows) : absent("No runs lie here."));
}

function plots(axes, runs, chosen) {
  const plot = (axis) => {
    const lines = linesOf(axes, runs, axis, chosen);
    const key = legend(lines.filter(({ label }) => label).map(({ colour, label }) => [colour, label]));
    const content = lines.length > 0 ? [sensitivityChart(axis, lines, chosen.figure), key] : absent("No runs lie here.");
    return el("div", el("h3", `${chosen.figure.name} against ${axis.name}`), content);
  };
  return section("Sensitivity", "", el("div.halves.plots", axes.map(plot)));
}

/** A line for each value of the axis `lines`, as far as colours go, unless that is the axis that is plotted. */
function linesOf(axes, runs, axis, { figure, lines, base }) {
  const near = around(runs, axes, base, figure, [axis, lines]);
  const line = (members, label, colour) => ({
    label,
    colour,
    figures: axis.values.map((value) => members.find((run) => run.at[axis.n] === value)?.[figure.key] ?? null),
  });
  if (near.length === 0) return [];
  if (lines === axis) return [line(near, "", palette[0])];
  return lines.values
    .slice(0, palette.length)
    .map((value, n) => line(near.filter((run) => run.at[lines.n] === value), `${lines.name} = ${value}`, palette[n]))
    .filter(({ figures }) => figures.some((value) => value !== null));
}

/** Lines over numbers, and a bar for each name. */
function sensitivityChart(axis, lines, figure) {
  const description = `${figure.name} against ${axis.name}`;
  if (axis.numeric) return lineChart(description, axis, lines, figure);
  const sets = lines.map(({ label, colour, figures }) => ({ label: label || figure.name, colour, values: figures }));
  return barChart(description, axis.values.map(String), sets, figure.format, { showsValues: true });
}

/** Values that span more than a factor of 30 get a logarithmic scale. */
function lineChart(description, axis, lines, figure) {
  const isWide = ([least, most]) => least > 0 && most > 30 * least;
  const all = lines.flatMap((line) => line.figures).filter((value) => value !== null);
  const tick = (value) => (value === 0 ? "0" : figure.format(value));
  const y = isWide(extremes(all))
    ? logAxis("", decadesAround(all), tick)
    : { min: 0, ticks: { callback: tick, maxTicksLimit: 6 } };
  const [min, max] = extremes(axis.values);
  const x = {
    type: isWide([min, max]) ? "logarithmic" : "linear",
    min,
    max,
    ticks: { callback: String, maxRotation: 0 },
    afterBuildTicks: (scale) => (scale.ticks = axis.values.map((value) => ({ value }))),
  };
  const datasets = lines.map(({ label, colour, figures }) => {
    const data = figures.map((value, n) => ({ x: axis.values[n], y: value }));
    return { label, data, borderColor: colour, backgroundColor: colour, spanGaps: true, clip: false };
  });
  const callbacks = {
    title: ([item]) => `${axis.name} = ${axis.values[item.dataIndex]}`,
    label: (item) => [item.dataset.label, figure.format(item.parsed.y)].filter(Boolean).join(": "),
  };
  return chart(240, description, {
    type: "line",
    data: { datasets },
    options: { scales: { x, y }, elements: { line: { borderWidth: 2 } }, plugins: { tooltip: { callbacks } } },
  });
}

function failures(title, axes, runs) {
  const columns = [
    ["Run", "", (run) => placeOf(axes, run)],
    ["State", "", (run) => run.state],
    ["Cause", "", (run) => run.error],
  ];
  return section(title, "", table(columns, runs));
}
