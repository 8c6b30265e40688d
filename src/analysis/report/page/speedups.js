// Each design of a sweep against its baseline. Its data comes from sweep/speedups.cpp.
"use strict";

const speedupText = known((ratio) => `${fixed(ratio, ratio > 0 && ratio < 0.1 ? 3 : 2)}×`);

function speedupSection(data, axes) {
  const ofDesign = axes.filter((axis) => data.design_axes.includes(axis.n));
  const ofWorkload = axes.filter((axis) => !ofDesign.includes(axis));
  if (data.designs.length < 2) return false;
  const designs = data.designs.map((design) => ({ ...design, name: nameOn(ofDesign, data.runs[design.run]) }));
  const baseline = designs.find((design) => design.baseline);
  const workloads = [...new Set(data.runs.filter((run) => "speedup" in run).map((run) => nameOn(ofWorkload, run)))];
  const hasMeans = workloads.length > 1;
  const ranked = [...designs].sort((a, b) => b.speedup - a.speedup).slice(0, 1000);
  const columns = [
    ...ofDesign.map(({ name, n }) => [name, "", (design) => String(data.runs[design.run].at[n])]),
    [hasMeans ? "Geometric mean" : "Speed-up", "number", (design) => speedupText(design.speedup)],
    ["", "wide", (design) => bar([[design.speedup / ranked[0].speedup, design.baseline ? grey : palette[0], ""]])],
    ["", "note", (design) => (design.baseline ? "the baseline" : hasMeans && `of ${counted(design.workloads, "workload")}`)],
  ];
  const chart = hasMeans && speedupChart(data.runs, ranked.filter((design) => !design.baseline), workloads, ofDesign, ofWorkload);
  return section("Speed-up", `Over the baseline, which has ${placeOf(ofDesign, data.runs[baseline.run])}.`, table(columns, ranked, 10), chart);
}

/** A number says little without the name of its axis. */
const nameOn = (axes, run) =>
  axes.map(({ name, n }) => (typeof run.at[n] === "string" && !["true", "false"].includes(run.at[n]) ? run.at[n] : `${name} = ${run.at[n]}`)).join(", ");

/** A group of bars for each workload and one for their mean, with a bar for each of the fastest designs. */
function speedupChart(runs, designs, workloads, ofDesign, ofWorkload) {
  const mostWorkloads = 40;
  const shown = workloads.slice(0, mostWorkloads);
  const speedups = new Map(runs.map((run) => [JSON.stringify([nameOn(ofDesign, run), nameOn(ofWorkload, run)]), run.speedup]));
  const sets = designs.slice(0, palette.length).map(({ name, speedup }, n) => ({
    label: name,
    colour: palette[n],
    values: [...shown.map((workload) => speedups.get(JSON.stringify([name, workload])) ?? null), speedup],
  }));
  return [
    legend(sets.map(({ colour, label }) => [colour, label])),
    barChart("Speed-up of each workload", [...shown, "geometric mean"], sets, speedupText, { showsValues: true }),
    workloads.length > mostWorkloads && el("p.note", `The CSV has all ${whole(workloads.length)} workloads, which the mean covers.`),
  ];
}
