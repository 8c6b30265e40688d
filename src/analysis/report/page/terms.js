// What Nsight Compute calls the things that a result counts.
"use strict";

const profilerTerms = new Map(
  Object.entries({
    "stalls.issued": "Selected",
    "stalls.pipe_busy": "Math Pipe Throttle",
    "stalls.memory_queue": "LG or MIO Throttle",
    "stalls.dependence": "Wait",
    "stalls.shared_memory": "Short Scoreboard",
    "stalls.global_memory": "Long Scoreboard",
    "stalls.constant": "IMC Miss",
    "stalls.tensor": "GMMA",
    "stalls.mbarrier": "Long Scoreboard",
    "stalls.branch": "Branch Resolving",
    "stalls.instruction_fetch": "No Instruction",
    "stalls.fence": "Membar",
    "unit_use.issue": "Issue Slots",
    "unit_use.fp32": "FMA",
    "unit_use.imad_fp16": "FMA Heavy",
    "unit_use.integer": "ALU",
    "unit_use.sfu": "XU",
    "unit_use.auxiliary": "ADU",
    "unit_use.l1": "L1/TEX",
  }),
);

/** Such as "global_memory (Long Scoreboard)". */
function withTerm(prefix, name) {
  const term = profilerTerms.get(prefix + name);
  return term ? `${name} (${term})` : name;
}

/** The use of the busiest unit that computes, and of the busiest that moves data, in percent. */
function throughputsOf(counters) {
  const computing = ["issue", "fp32", "imad_fp16", "integer", "fp64", "sfu", "uniform", "tensor", "auxiliary"];
  const units = family(counters, "unit_use.").filter(([name]) => name !== "dispatch");
  const busiest = (computes) =>
    100 * Math.max(...units.filter(([name]) => computing.includes(name) === computes).map(([, use]) => use));
  return [busiest(true), busiest(false)];
}
