// The levels of memory side by side, with the data that flows between them.
"use strict";

function memoryChart(page, scope) {
  const charts = scope.runs.map(({ counters }, n) => {
    if (!("l2_read_sectors" in counters)) return false;
    return [page.comparing && legend([[page.runs[n].colour, page.runs[n].label]]), memoryLevels(counters)];
  });
  const note = "Arrows to the left are reads, and those to the right are writes. A bar is the use of a level's busiest port.";
  return charts.some(Boolean) && section("Memory chart", note, charts);
}

function memoryLevels(counters) {
  const bytes = (...names) => bytesOf(counters, names);
  const hitRate = (level) => {
    const reads = counters[`${level}_read_sectors`];
    return reads > 0 && `Hit rate ${percent(100 * Math.max(0, 1 - counters[`${level}_read_misses`] / reads), 0)}`;
  };
  const arrow = (amount, direction) => {
    const rate = withPrefix((1e9 * amount) / counters.duration_ns, "B/s");
    return el(`div.flow.${direction}${amount > 0 ? "" : ".idle"}`, withPrefix(amount, "B"), amount > 0 && el("span.note", ` · ${rate}`));
  };
  const link = (title, read, written) => el("div.link", title && el("div.note", title), arrow(read, "reads"), arrow(written, "writes"));
  const level = (title, units, ...facts) => {
    const use = Math.max(...units.map((unit) => counters[`unit_use.${unit}`]));
    const filling = Number.isFinite(use) && [bar([[use, palette[0], ""], [1 - use, "var(--line)", ""]]), el("div.note", `${percent(100 * use, 0)} busy`)];
    return el("div.level", el("b", title), facts.filter(Boolean).map((fact) => el("div", fact)), filling);
  };
  const used = (title, read, written) => read + written > 0 && link(title, read, written);
  const sharedBytes = (name) => 4 * (counters[`shared_${name}_words`] ?? 0);
  const conflicts = counters.shared_bank_conflicts;
  const memories = [
    ["Device memory", "dram", ["dram"]],
    ["System memory", "host", []],
    ["Peer memory", "peer", []],
    ["Flash", "flash", []],
  ].filter(([, name]) => name === "dram" || bytes(`${name}_read`, `${name}_write`) > 0);
  return el(
    "div.memory",
    level("Kernel", [], "warp_instructions" in counters && `${compact(counters.warp_instructions)} instructions`),
    el(
      "div.stack",
      link("Global", bytes("l1_read"), bytes("l1_write")),
      used("Local", bytes("local_read"), bytes("local_write")),
      used("Shared", sharedBytes("read"), sharedBytes("write")),
    ),
    level("L1/TEX and shared memory", ["l1"], hitRate("l1"), conflicts > 0 && `${compact(conflicts)} bank conflicts`),
    el(
      "div.stack",
      link("", bytes("l2_read"), bytes("l2_write", "l2_atomic")),
      used("Asked for by TMA", bytes("tma_read"), bytes("tma_write")),
    ),
    level("L2 cache", ["l2_reads", "l2_writes", "l2_atomics"], hitRate("l2"), bytes("l2_fabric") > 0 && `${withPrefix(bytes("l2_fabric"), "B")} between its halves`),
    el("div.stack", memories.map(([, name]) => link("", bytes(`${name}_read`), bytes(`${name}_write`)))),
    el("div.stack", memories.map(([title, , units]) => level(title, units))),
  );
}
