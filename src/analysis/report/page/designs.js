// The view of a sweep of `llm`, which sets its designs side by side. Its data comes from sweep/results.cpp.
"use strict";

const threeDigits = known((value) => String(Number(value.toPrecision(3))));
const gibibytes = (bytes) => `${fixed(bytes / 2 ** 30, 1)} GiB`;
const allFigures = [
  ["step_ns", "Step", duration],
  ["tokens_per_s", "Tokens per second", compact],
  ["tokens_per_joule", "Tokens per joule", threeDigits],
  ["batch", "Batch", whole],
  ["slowdown", "Slowdown by flash", times],
  ["power_w", "Power of a GPU", (watts) => withPrefix(watts, "W")],
  ["sm_mhz", "Clock", (megahertz) => `${whole(megahertz)} MHz`],
  ["flash.celsius", "Flash's temperature", (celsius) => `${whole(celsius)} °C`],
  ["flash.lifetime_years", "Flash's lifetime", (years) => `${threeDigits(years)} years`],
].map(([key, name, format]) => ({ key, name, format }));
const kindsOfTime = [
  ["time_ns.attention", "Attention", palette[0]],
  ["time_ns.mlp", "MLP and experts", palette[2]],
  ["time_ns.communication", "Communication", palette[4]],
  ["time_ns.other", "Other kernels", grey],
  ["time_ns.flash", "Added by flash", palette[1]],
];
const mostDesigns = 1000;
const shownDesigns = 24;

function view(data) {
  const axes = axesOf(data);
  const done = data.runs.filter((run) => run.state === "done");
  const missing = data.runs.filter((run) => run.state !== "done");
  const figures = allFigures.filter(({ key }) => done.some((run) => key in run));
  const listed = done.slice(0, mostDesigns);
  const names = axes.map(({ name, n }) => [name, "", (run) => String(run.at[n])]);
  const side = (title, note, columns, key) => section(title, note, key, table([...names, ...columns], listed, shownDesigns));
  return [
    opening(data, axes, done),
    warnings(data.warnings),
    done.length > 0 && [
      side("Speed", "GPU work only, at the clock that the power limit sustains.", speedColumns(figures),
        legend(kindsOfTime.map(([, name, colour]) => [colour, name]))),
      side("Memory", "What each GPU holds, and the room that it has.", memoryColumns(listed)),
      side("Power and wear", "When the step repeats for minutes.", figures.slice(1).filter(isOfPower).map(columnOf)),
      speedupSection(data, axes),
      axes.length > 0 && explorer(axes, figuresOf(data, allFigures, done), done),
    ],
    missing.length > 0 && failures("Designs without a result", axes, missing),
  ];
}

function opening(data, axes, done) {
  const context = `warpstack sweep · ${data.name} · ${counted(data.runs.length, "design")}`;
  if (done.length === 0) return heading(context, "No design gave a result", "");
  const best = (key) => done.reduce((a, b) => ((b[key] ?? 0) > (a[key] ?? 0) ? b : a));
  const [quickest, thriftiest] = [best("tokens_per_s"), best("tokens_per_joule")];
  const lede = [
    axes.length > 0 && `That design has ${placeOf(axes, quickest)}.`,
    thriftiest !== quickest && "tokens_per_joule" in thriftiest && `The most for each joule has ${placeOf(axes, thriftiest)}.`,
  ];
  return heading(context, `Up to ${compact(quickest.tokens_per_s)} tokens per second`, lede.filter(Boolean).join(" "));
}

const isOfPower = ({ key }) => !["tokens_per_s", "batch", "slowdown"].includes(key);
const columnOf = ({ key, name, format }) => [name, "number", (run) => (key in run ? format(run[key]) : unknown)];

function speedColumns(figures) {
  const parts = (run) =>
    kindsOfTime.map(([key, name, colour]) => [run[key] / run.step_ns, colour, `${name}: ${duration(run[key])}`]);
  return [
    ...figures.filter((figure) => figure.key === "step_ns" || !isOfPower(figure)).map(columnOf),
    ["Limit", "keyed", (run) => run.limit],
    ["Shares of the step", "wide", (run) => bar(parts(run))],
  ];
}

function memoryColumns(runs) {
  const tiers = [["hbm", "HBM", palette[0]], ["flash", "Flash", palette[1]]];
  return tiers
    .filter(([tier]) => runs.some((run) => run[`memory.${tier}_capacity_bytes`] > 0))
    .flatMap(([tier, name, colour]) => {
      const sizes = (run) => [run[`memory.${tier}_bytes`], run[`memory.${tier}_capacity_bytes`]];
      const text = ([used, room]) => (room > 0 ? `${gibibytes(used)} of ${gibibytes(room)}` : unknown);
      const filling = ([used, room]) => room > 0 && bar([[used / room, colour, ""], [1 - used / room, "var(--line)", ""]]);
      return [[name, "number", (run) => text(sizes(run))], ["", "wide", (run) => filling(sizes(run))]];
    });
}
