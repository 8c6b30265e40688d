// The view of a sweep of traces. Its data comes from sweep/results.cpp.
"use strict";

const allFigures = [
  ["duration_ns", "Time", duration],
  ["tokens.per_s", "Tokens per second", compact],
  ["tokens.first_token_ns", "Time to first token", duration],
  ["tokens.joules_each", "Energy per token", joules],
  ["slowdown", "Slowdown against HBM", times],
  ["flash.stall_share", "Warp cycles stalled on flash", share],
  ["flash.read_amplification", "Read amplification", times],
  ["flash.front_end.hit_rate", "Hit rate of the flash's front end", share],
  ["power_w", "Power", (watts) => withPrefix(watts, "W")],
  ["energy_j", "Energy", joules],
  ["unit_use.dram", "Use of DRAM", share],
  ["unit_use.tensor", "Use of tensor cores", share],
  ["cycles", "Cycles", compact],
].map(([key, name, format]) => ({ key, name, format }));

function view(data) {
  const axes = axesOf(data);
  const done = data.runs.filter((run) => run.state === "done");
  const figures = figuresOf(data, allFigures, done);
  const missing = data.runs.filter((run) => run.state !== "done");
  const errors = done.map((run) => run["sample.error"]).filter(Number.isFinite);
  const notes = [
    missing.length > 0 && `${counted(missing.length, "run")} of ${whole(data.runs.length)} gave no result.`,
    errors.length > 0 &&
      `${counted(errors.length, "run")} sampled: times are estimates, within ±${percent(100 * extremes(errors)[1])}.`,
    figures.some(({ key }) => key.startsWith("tokens.")) && "Figures per token cover GPU work only, and no host time.",
    ...data.warnings,
  ];
  return [
    opening(data, axes, done),
    warnings(notes.filter(Boolean)),
    speedupSection(data, axes),
    done.length > 0 && axes.length > 0 && explorer(axes, figures, done),
    done.length > 0 && section("Runs", "Fastest first.", runTable(axes, figures, done)),
    missing.length > 0 && failures("Runs without a result", axes, missing),
  ];
}

function opening(data, axes, done) {
  const context = `warpstack sweep · ${data.name} · ${counted(data.runs.length, "run")}`;
  if (done.length === 0) return heading(context, "No run gave a result", "");
  // The times of different workloads say nothing about each other.
  if (data.designs.length > 1 && data.designs.some((design) => design.workloads > 1)) {
    const best = data.designs.reduce((a, b) => (b.speedup > a.speedup ? b : a));
    const place = placeOf(axes.filter((axis) => data.design_axes.includes(axis.n)), data.runs[best.run]);
    if (best.baseline) return heading(context, "No design beats the baseline", `It has ${place}.`);
    const lede = `That is the geometric mean over ${counted(best.workloads, "workload")} of the design with ${place}.`;
    return heading(context, `Up to ${speedupText(best.speedup)} as fast as the baseline`, lede);
  }
  const [least, most] = extremes(done.map((run) => run.duration_ns));
  const fastest = done.find((run) => run.duration_ns === least);
  if (least === most) return heading(context, `Every run takes ${duration(least)}`, "");
  return heading(context, `From ${duration(least)} to ${duration(most)}`, `The fastest has ${placeOf(axes, fastest)}.`);
}

function runTable(axes, figures, runs) {
  const mostRows = 1000;
  const estimate = (run) => ("sample.error" in run ? `±${percent(100 * run["sample.error"])}` : "");
  const figureColumn = ({ key, name, format }) => [name, "number", (run) => (key in run ? format(run[key]) : unknown)];
  const columns = [
    ...axes.map(({ name, n }) => [name, "", (run) => String(run.at[n])]),
    ...figures.slice(0, 4).map(figureColumn),
    runs.some(estimate) && ["Sampled", "number", estimate],
    ["Bound by", "keyed", (run) => run.bound],
    runs.some((run) => run["flash.limit"]) && ["Flash's limit", "keyed", (run) => run["flash.limit"]],
  ];
  return table(columns, [...runs].sort((a, b) => a.duration_ns - b.duration_ns).slice(0, mostRows));
}
