// The view of one run, or of several beside the first. Its data comes from runs_page.cpp. A scope is the whole run, a
// layer or a kernel, and has figures for each run.
"use strict";

function view(data) {
  const [all] = data.whole;
  data.runs.forEach((run, n) => (run.colour = palette[n % palette.length]));
  const comparing = data.runs.length > 1;
  const ranks = ranked(all.runs.flatMap((figures) => Object.entries(figures.bounds))).filter(Boolean);
  // Among several runs, the first colours stand for the runs.
  const boundColours = comparing ? palette.slice(data.runs.length) : palette;
  const page = { ...data, all, comparing, colourOf: (bound) => boundColours[ranks.indexOf(bound)] ?? grey };

  const layers = data.layers.length > 1 ? data.layers : [];
  const scopes = [all, ...layers, ...data.kernels];
  const details = chooser("Details of", scopes.map(titleOf), (position) => detailsOf(page, scopes[position]));
  const show = (scope) => {
    details.choose(scopes.indexOf(scope));
    details.panel.parentNode.scrollIntoView({ behavior: "smooth" });
  };
  const source = sourceView(page);
  return [
    comparing ? comparisonOpening(page) : runOpening(page),
    warnings(data.runs.flatMap((run) => run.warnings)),
    findingsSection(page, source.turnTo),
    ranksSection(page),
    layers.length > 0 && timeTable(page, "layer", layers, show),
    timeTable(page, "kernel", data.kernels, show),
    el("div", scopes.length > 2 && el("div.scope", details.label), details.panel),
    source.view,
  ];
}

const largestFirst = (entries) => [...entries].sort((a, b) => b[1] - a[1]);
/** The names of the entries, each once, the largest first. */
const ranked = (entries) => [...new Set(largestFirst(entries).map(([name]) => name))];
const boundsOf = (figures) => largestFirst(Object.entries(figures.bounds));
const titleOf = (scope) => `${scope.name}  ${scope.shape}`.trim();
const timeOf = (figures) => figures.counters.duration_ns;
const kernelTimeOf = (figures) => sum(Object.values(figures.bounds));
const mainBoundOf = (figures) => boundsOf(figures)[0]?.[0] ?? "";
/** A result states it. A table of measurements at most has it for each kernel. */
const verdictOf = (run, figures) => run.bound || mainBoundOf(figures);
const bytesOf = (counters, names) => sectorBytes * sum(names.map((name) => counters[`${name}_sectors`] ?? 0));
const runLegend = (page) => page.comparing && legend(page.runs.map((run) => [run.colour, run.label]));

function conditionsOf(run) {
  const caveats = [run.estimated && "sampled: times are estimates", run.unvalidated && "not validated against hardware"];
  return [run.device, run.caches, ...caveats].filter(Boolean).join(" · ");
}

function boundBar(page, figures, fullTime, kind) {
  const part = ([bound, time]) => [time / fullTime, page.colourOf(bound), `${bound} ${duration(time)}`];
  return bar(boundsOf(figures).map(part), kind);
}

function explanationOf(page, bound) {
  const stall = bound.replace(/ latency$/, "");
  if (bound === "launch") return "Launching them takes longer than running them.";
  if (bound === "write latency") return "Most of their time goes into finishing writes after the last warp has left.";
  if (Object.hasOwn(page.units, bound)) return `Their busiest unit sets the pace. ${page.units[bound]}`;
  if (!Object.hasOwn(page.stalls, stall)) return "";
  return `They saturate no unit. ${page.stalls[stall].replace(/^It /, "A stalled warp mostly ")}`;
}

function runOpening(page) {
  const [run] = page.runs;
  const [figures] = page.all.runs;
  const { counters } = figures;
  const bound = verdictOf(run, figures);
  const shareOf = (time) => percent((100 * time) / kernelTimeOf(figures), 0);
  const context = ["warpstack", run.label !== run.device && run.label, conditionsOf(run)].filter(Boolean).join(" · ");
  const whose = run.collectives.length > 0 ? "the kernels'" : "the";
  const lede = `Kernels with this bound take ${shareOf(figures.bounds[bound])} of ${whose} time. ${explanationOf(page, bound)}`;
  const dramBytes = sectorBytes * (counters.dram_read_sectors + counters.dram_write_sectors);
  const exposed = run.ranks.find(({ rank }) => rank === run.shown_rank)?.exposed_ns;
  const exposure = `No kernel runs beside the collectives for ${percent((100 * exposed) / timeOf(figures), 0)} of the time.`;
  return [
    bound === "communication"
      ? heading(context, "Bound by communication", exposure)
      : bound
      ? heading(context, `Bound by ${bound}`, lede)
      : heading(context, `${duration(timeOf(figures))} in kernels`, "This file does not say what bounds them."),
    bound && boundBar(page, figures, kernelTimeOf(figures), "div.bar.tall"),
    bound && legend(boundsOf(figures).map(([name, time]) => [page.colourOf(name), `${name} ${shareOf(time)}`])),
    tiles([
      [duration(timeOf(figures)), `in ${counted(figures.launches, "launch", "launches")}`],
      [percent((100 * counters.launch_cycles) / counters.cycles, 0), "of it is launch cost"],
      [fixed(counters.warp_instructions / counters.cycles, 1), "warp instructions per cycle"],
      [percent(throughputsOf(counters)[0], 0), "compute (SM) throughput"],
      [percent(throughputsOf(counters)[1], 0), "memory throughput"],
      [withPrefix((1e9 * flopsOf(counters)) / timeOf(figures) || NaN, "FLOP/s"), "arithmetic"],
      [withPrefix((1e9 * dramBytes) / timeOf(figures), "B/s"), "DRAM traffic"],
      [withPrefix(counters.power_w, "W"), "mean power"],
    ]),
  ];
}

const ratioText = (ratio) => (Number.isFinite(ratio) ? `${fixed(ratio, 2)}×` : unknown);

function comparisonOpening(page) {
  const rows = page.runs.map((run, n) => ({ run, figures: page.all.runs[n] }));
  const [base, ...others] = rows;
  const [best] = others.sort((a, b) => timeOf(a.figures) - timeOf(b.figures));
  const ratio = (row) => ratioText(timeOf(row.figures) / timeOf(base.figures));
  const longest = Math.max(...rows.map((row) => kernelTimeOf(row.figures)));
  const boundText = ({ run, figures }) => verdictOf(run, figures) && `${run.label} is bound by ${verdictOf(run, figures)}. `;
  const bounds = [...new Set(rows.flatMap((row) => boundsOf(row.figures).map(([b]) => b)))];
  const columns = [
    ["Run", "", ({ run }) => keyed(run.colour, run.label)],
    ["Conditions", "", ({ run }) => conditionsOf(run)],
    ["Launches", "number", ({ figures }) => whole(figures.launches)],
    ["Time", "number", ({ figures }) => duration(timeOf(figures))],
    ["Ratio", "number", ratio],
    ["Time by bound", "wide", ({ figures }) => boundBar(page, figures, longest)],
  ];
  const differences = Object.entries(page.differences);
  const ofRuns = page.runs.map((run, n) => [run.label, "", ([, values]) => values[n]]);
  const settings = [["Setting", "code", ([key]) => key], ...ofRuns];
  const title = `${best.run.label} takes ${ratio(best)} the time of ${base.run.label}`;
  return [
    heading("warpstack comparison", title, [base, best].map(boundText)),
    table(columns, rows),
    legend(bounds.filter(Boolean).map((bound) => [page.colourOf(bound), bound])),
    differences.length > 0 && section("What differs", "", table(settings, differences, 6)),
  ];
}

function timeTable(page, noun, scopes, show) {
  const longest = Math.max(...scopes.flatMap((scope) => scope.runs.map(kernelTimeOf)));
  const first = (scope) => scope.runs[0];
  const boundOf = (scope) => mainBoundOf(first(scope));
  const ofOneRun = [
    ["Launches", "number", (scope) => whole(first(scope).launches)],
    ["Time", "number", (scope) => duration(timeOf(first(scope)))],
    ["Share", "number", (scope) => percent((100 * timeOf(first(scope))) / kernelTimeOf(page.all.runs[0]))],
    ["", "wide", (scope) => boundBar(page, first(scope), longest)],
    scopes.some(boundOf) && ["Bound by", "keyed", boundOf],
  ];
  const timeBar = (run, figures) => bar([[kernelTimeOf(figures) / longest, run.colour, run.label]]);
  const ofSeveral = [
    ...page.runs.map((run, n) => [run.label, "number", (scope) => duration(timeOf(scope.runs[n]))]),
    page.runs.length === 2 && ["Ratio", "number", (scope) => ratioText(timeOf(scope.runs[1]) / timeOf(first(scope)))],
    ["", "wide", (scope) => page.runs.map((run, n) => timeBar(run, scope.runs[n]))],
  ];
  const link = (scope) => el("button", scope.name, { title: scope.full_name, onclick: () => show(scope) });
  const columns = [
    [noun === "layer" ? "Layer" : "Kernel", "name", link],
    scopes.some((scope) => scope.shape) && ["Grid x block", "note.keyed", (scope) => scope.shape],
    ...(page.comparing ? ofSeveral : ofOneRun),
  ];
  return section(`Time by ${noun}`, "", table(columns, scopes, 10));
}
