// The page of a run under `warpstack live`.
"use strict";

function view({ profile, mode, figures, kernels, tensors, warnings: lines }) {
  const total = sum(kernels.map((row) => row.ns));
  const launches = counted(figures.modeled_launches, "launch", "launches");
  return [
    heading(
      `Live emulation in the ${mode} mode, at time scale ${figures.time_scale}`,
      `${withPrefix(figures.most_placed_bytes, "B")} in ${profile}`,
      `${launches} could reach the flash, and took ${duration(total)} on the GPU.`,
    ),
    warnings(lines),
    tiles([
      [duration(figures.modeled_ns), "in which the flash had a request"],
      [withPrefix(figures.read_bytes, "B"), "read"],
      [withPrefix(figures.written_bytes, "B"), "written"],
      [duration(figures.mean_latency_ns), "mean latency"],
      [duration(figures.wall_ns), "wall time"],
    ]),
    section("Time by kernel", "It includes the waits for the flash, and the probes.", breakdown("Kernel", kernels, total)),
    section(
      "Time by tensor",
      "The tensors that a launch's parameters point into share its time by their size.",
      tensors.some((row) => kindOf(row) !== row.name) && breakdown("Tensors of all layers", byKind(tensors), total),
      breakdown("Tensor", tensors, total),
    ),
  ];
}

/** A tensor's name without the numbers of its layer or expert. */
const kindOf = (row) => row.name.replace(/\.\d+(?=\.|$)/g, ".*");

function byKind(rows) {
  const kinds = new Map();
  for (const row of rows) {
    const { launches, ns } = kinds.get(kindOf(row)) ?? { launches: 0, ns: 0 };
    kinds.set(kindOf(row), { name: kindOf(row), launches: launches + row.launches, ns: ns + row.ns });
  }
  return [...kinds.values()].sort((a, b) => b.ns - a.ns);
}

function breakdown(title, rows, total) {
  if (rows.length === 0) return absent("No launch was timed.");
  return table(
    [
      [title, "name", (row) => row.name],
      ["Launches", "number", (row) => whole(row.launches)],
      ["Time", "number", (row) => duration(row.ns)],
      ["Share", "number", (row) => percent((100 * row.ns) / total)],
      ["", "wide", (row) => bar([[row.ns / rows[0].ns, palette[0], ""]])],
    ],
    rows,
  );
}
