// How full the SMs are, and what limits that.
"use strict";

function occupancySection(page, scope) {
  const kernels = scope === page.all ? page.kernels : [scope];
  const rows = kernels.flatMap((kernel) =>
    kernel.runs.flatMap(({ occupancy, counters }, n) => (occupancy ? [occupancyOf(kernel, page.runs[n], occupancy, counters)] : [])),
  );
  if (rows.length === 0) return null;
  const filling = ({ achieved, theoretical, run }) =>
    bar([[achieved || 0, run.colour, ""], [theoretical - (achieved || 0), `${run.colour}50`, ""], [1 - theoretical, "var(--line)", ""]]);
  const columns = [
    kernels.length > 1 && ["Kernel", "name", (row) => row.kernel.name],
    page.comparing && ["Run", "", ({ run }) => keyed(run.colour, run.label)],
    ["Achieved", "number", (row) => percent(100 * row.achieved, 0)],
    ["Theoretical", "number", (row) => percent(100 * row.theoretical, 0)],
    ["", "narrow", filling],
    ["Limited by", "keyed", (row) => row.limit],
    ["CTAs per SM", "number", (row) => whole(row.ctas_per_sm)],
    ["Waves per SM", "number", (row) => fixed(row.waves, 2)],
    ["Threads", "number", (row) => whole(row.threads)],
    ["Registers", "number", (row) => whole(row.registers)],
    ["Shared memory", "number", (row) => withPrefix(row.shared_bytes, "B")],
  ];
  const note = "The share of an SM's warps that are resident while it has work, and the share that could be.";
  return section("Occupancy", note, table(columns, rows, 6));
}

function occupancyOf(kernel, run, occupancy, counters) {
  const slots = Number(run["sm.warps"]);
  const sms = sum((run.gpc_sizes?.match(/\d+/g) ?? []).map(Number));
  const theoretical = (occupancy.ctas_per_sm * Math.ceil(occupancy.threads / 32)) / slots;
  const achieved = Math.min(warpCyclesOf(counters) / counters.occupied_sm_cycles / slots, theoretical);
  return { ...occupancy, kernel, run, theoretical, achieved, waves: occupancy.ctas / occupancy.ctas_per_sm / sms };
}
