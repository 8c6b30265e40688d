// The lower part of the view of runs: the charts of one scope.
"use strict";

function detailsOf(page, scope) {
  const sections = (...makers) => makers.map((make) => make(page, scope));
  return [
    scope.full_name.length > scope.name.length && el("p.note", scope.full_name),
    runLegend(page),
    el("div.halves", sections(stallBreakdown, unitUse, roofline, memoryTraffic, powerBreakdown)),
    sections(memoryChart, occupancySection, policyCounters, timelines, hottestInstructions),
  ];
}

/** The counters whose names start with `prefix`, as [rest of the name, value]. */
function family(counters, prefix) {
  const members = Object.entries(counters).filter(([name]) => name.startsWith(prefix));
  return members.map(([name, value]) => [name.slice(prefix.length), value]);
}

const warpCyclesOf = (counters) => sum(family(counters, "stalls.").map(([, cycles]) => cycles));
const explainBy = (meanings) => (name) => (Object.hasOwn(meanings, name) ? meanings[name] : "");
/** For each run, `valueOf(counters, item)` of every item. */
const setsOf = (page, scope, items, valueOf) =>
  page.runs.map((run, n) => ({ ...run, values: items.map((item) => valueOf(scope.runs[n].counters, item)) }));

/** The eight largest of a family that reach half a percent of `wholeOf(counters)` in some run. */
function shareChart(page, scope, prefix, wholeOf, meanings) {
  const shares = scope.runs.flatMap(({ counters }) =>
    family(counters, prefix).map(([name, value]) => [name, value / wholeOf(counters)]),
  );
  const names = ranked(shares.filter(([, share]) => share >= 0.005)).slice(0, 8);
  if (names.length === 0)
    return absent(shares.length > 0 ? "All are below 0.5%." : "This file does not have these figures.");
  const sets = setsOf(page, scope, names, (counters, name) => (100 * counters[prefix + name]) / wholeOf(counters));
  const options = { explain: (label) => explainBy(meanings)(label.split(" ")[0]), most: 100 };
  const labels = names.map((name) => withTerm(prefix, name));
  return barChart(`The largest ${prefix}`, labels, sets, (value) => percent(value, 0), options);
}

function stallBreakdown(page, scope) {
  const content = shareChart(page, scope, "stalls.", warpCyclesOf, page.stalls);
  return section("Stalls", "Where resident warps spend their cycles.", content);
}

function unitUse(page, scope) {
  const content = shareChart(page, scope, "unit_use.", () => 1, page.units);
  return section("Busiest units", "Share of the whole chip's capacity, after launch.", content);
}

const precisions = ["tensor", "fp16", "fp32", "fp64"];
const flopsOf = (counters) => sum(precisions.map((precision) => counters[`${precision}_flops`] ?? 0));

/** The kinds of arithmetic that make up at least 1% of some kernel's. An older result has one roof for all tensor types. */
function typesInUse(runs, figures) {
  const ofTensors = ["fp64", "tf32", "bf16", "fp16", "fp8", "integer"].map((type) => `tensor_${type}`);
  const hasTypes = runs.every((run) => "tensor_fp8_flops_per_s" in run.peaks);
  const types = hasTypes ? [...ofTensors, ...precisions.slice(1)] : precisions;
  return types.filter((type) => figures.some(({ counters }) => counters[`${type}_flops`] > flopsOf(counters) / 100));
}

function roofline(page, scope) {
  const levels = [
    ["DRAM", "dram_bytes_per_s", ["dram_read", "dram_write"]],
    ["L2", "l2_bytes_per_s", ["l2_read", "l2_write", "l2_atomic"]],
  ];
  // With warm caches, a run may never reach DRAM.
  if (scope.runs.every(({ counters }) => bytesOf(counters, levels[0][2]) === 0)) levels.reverse();
  const names = levels.map(([name]) => name);
  const { label, panel } = chooser("Bytes of", names, (n) => rooflineChart(page, scope, ...levels[n]));
  return section("Roofline", "Each point is a kernel, and its area follows its time.", panel, label);
}

function rooflineChart(page, scope, level, peak, traffic) {
  const shown = scope === page.all ? page.kernels : [scope];
  const pointsOf = (n) =>
    shown.flatMap((one) => {
      const { counters } = one.runs[n];
      const x = flopsOf(counters) / bytesOf(counters, traffic);
      const y = (1e9 * flopsOf(counters)) / counters.duration_ns;
      const radius = 3 + 8 * Math.sqrt(counters.duration_ns / kernelTimeOf(scope.runs[n]));
      const text = [titleOf(one), `${withPrefix(y, "FLOP/s")} at ${compact(x)} FLOP per byte`];
      return x > 0 && Number.isFinite(x * y) ? [{ x, y, radius, text }] : [];
    });
  const runs = page.runs.map((run, n) => ({ ...run, points: pointsOf(n) })).filter((run) => run.peaks[peak] > 0);
  const points = runs.flatMap((run) => run.points);
  if (runs.length === 0) return absent("This file does not have the machine's peaks.");
  if (points.length === 0) return absent(`No kernel here has both floating-point work and ${level} traffic.`);

  const used = typesInUse(runs, shown.slice(0, 10).flatMap((one) => one.runs));
  const roofsOf = (run) => used.map((name) => [name, run.peaks[`${name}_flops_per_s`]]).filter(([, rate]) => rate > 0);
  const ridges = runs.flatMap((run) =>
    roofsOf(run).map(([, rate]) => ({ x: (3 * rate) / run.peaks[peak], y: 1.5 * rate })),
  );
  const [across, up] = ["x", "y"].map((axis) => decadesAround([...points, ...ridges].map((point) => point[axis])));
  const [left, right] = across.map((power) => 10 ** power);
  const roofLine = (run, rate) => {
    const corners = [[left, Math.min(rate, left * run.peaks[peak])], [rate / run.peaks[peak], rate], [right, rate]];
    return guide(corners, page.comparing ? run.colour : "#5d6878");
  };
  const datasets = runs.flatMap((run) => [
    { data: run.points, pointRadius: run.points.map((point) => point.radius), backgroundColor: `${run.colour}90` },
    ...roofsOf(run).map(([, rate]) => roofLine(run, rate)),
  ]);
  const namesAt = (rate) =>
    roofsOf(runs[0]).flatMap(([name, other]) => (Math.abs(other / rate - 1) < 0.3 ? [name.replace("_", " ")] : []));
  const roofs = new Map(roofsOf(runs[0]).map(([, rate]) => [namesAt(rate).join(", "), rate]));
  const captions = [...roofs].map(([names, rate]) => [right, rate, `${names} `, "right"]);
  const scales = { x: logAxis(`FLOP per byte of ${level}`, across), y: logAxis("FLOP/s", up) };
  return scatterChart(290, "Roofline", datasets, scales, captions);
}

function memoryTraffic(page, scope) {
  const levels = Object.entries({
    "L1 reads": ["l1_read", "local_read"],
    "L1 writes": ["l1_write", "local_write"],
    "L2 reads": ["l2_read"],
    "L2 writes": ["l2_write"],
    "L2 atomics": ["l2_atomic"],
    "between L2 halves": ["l2_fabric"],
    "DRAM reads": ["dram_read"],
    "DRAM writes": ["dram_write"],
  }).filter(([, names]) => scope.runs.some(({ counters }) => bytesOf(counters, names) > 0));
  if (levels.length === 0) return section("Memory traffic", "", absent("There is none."));
  const hits = (level) => {
    const rate = ({ counters }) =>
      100 * Math.max(0, 1 - counters[`${level}_read_misses`] / counters[`${level}_read_sectors`]);
    return scope.runs.map((figures) => percent(rate(figures), 0)).join(" and ");
  };
  const sets = setsOf(page, scope, levels, (counters, [, names]) => bytesOf(counters, names));
  const bars = barChart("Bytes at each level", levels.map(([title]) => title), sets, (bytes) => withPrefix(bytes, "B"));
  return section("Memory traffic", `Of reads, ${hits("l1")} hit in L1, and ${hits("l2")} in L2.`, bars);
}

function powerBreakdown(page, scope) {
  const parts = scope.runs.flatMap(({ counters }) => family(counters, "power."));
  const fields = ranked(parts.filter(([, watts]) => watts >= 0.5));
  if (fields.length === 0) return null;
  const names = fields.map((field) => field.replace(/_w$/, ""));
  const sets = setsOf(page, scope, fields, (counters, field) => counters[`power.${field}`]);
  const explain = explainBy(page.components);
  const totals = scope.runs.map(({ counters }) => `${withPrefix(counters.power_w, "W")} and ${compact(1e3 * counters.energy_j)} mJ`);
  const bars = barChart("Power by component", names, sets, (watts) => `${fixed(watts, 0)} W`, { explain });
  return section("Power", `${totals.join(", against ")}, at the clock that the run would sustain.`, bars);
}

function policyCounters(page, scope) {
  const prefix = "policy_counters.";
  const names = [...new Set(scope.runs.flatMap(({ counters }) => family(counters, prefix).map(([name]) => name)))];
  if (names.length === 0) return null;
  const columnOf = ({ counters }, n) => [page.runs[n].label, "number", (name) => whole(counters[prefix + name])];
  const columns = [["Counter", "code", (name) => name], ...scope.runs.map(columnOf)];
  return section("Policy counters", "What the chosen policies count.", table(columns, names));
}

function timelines(page, scope) {
  const lines = page.runs.map((run, n) => ({ ...run, ...scope.runs[n] })).filter((line) => line.timeline);
  if (lines.length === 0) {
    const reason = page.layers.includes(scope)
      ? "Choose the whole run or a kernel."
      : "Add --timeline to see inside a kernel.";
    return section("Timelines", "", absent(reason));
  }
  const evenly =
    lines.some((line) => !line.sampled) && "Each kernel counts evenly over its time. Add --timeline to see inside.";
  const longest = scope !== page.all && lines.some((line) => line.launches > 1) && "Of its longest launch.";
  return section("Timelines", evenly || longest, timelineCharts(lines));
}

function hottestInstructions(page, scope) {
  const tables = scope.runs.map(({ hot, counters }, n) => {
    if (hot.length === 0) return null;
    const { colour, label } = page.runs[n];
    const share = (spot) => spot.stall_cycles / warpCyclesOf(counters);
    const columns = [
      hot.some((spot) => spot.kernel !== scope.name) &&
        page.kernels.length > 1 && ["Kernel", "name", (spot) => spot.kernel],
      ["PC", "code", (spot) => `0x${spot.pc.toString(16).padStart(4, "0")}`],
      ["Instruction", "code", (spot) => spot.opcode],
      hot.some((spot) => spot.source) && ["Source", "code.name", ({ source }) => source],
      ["Executed", "number", (spot) => whole(spot.executed)],
      ["Warp cycles", "number", (spot) => percent(100 * share(spot))],
      ["", "wide", (spot) => bar([[spot.stall_cycles / hot[0].stall_cycles, colour, ""]])],
    ];
    return [page.comparing && legend([[colour, label]]), table(columns, hot, page.comparing ? 5 : 10)];
  });
  if (!tables.some(Boolean)) return null;
  const unlocated = scope.runs.every(({ hot }) => hot.every((spot) => !spot.source));
  const note = [
    "Those that warps waited longest to issue.",
    unlocated && " The trace has no source lines.",
    page.runs.every((run) => run.source.length === 0) && " With sim --source, this page has all the code beside its source.",
  ];
  return section("Hottest instructions", note, tables);
}
