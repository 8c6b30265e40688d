// The source view: a function's lines beside its machine code, with what each did. Its data is what `sim --source` wrote.
"use strict";

const instructionsAtOnce = 300;
const activityKeys = ["executed", "lanes", "caused_stalls", "requests", "sectors", "excess_sectors", "wavefronts", "excess_wavefronts"];

/** Gives the section, and `turnTo(run, finding)` as `findingsSection` wants it. */
function sourceView(page) {
  const functions = page.runs.flatMap((run) => run.source.map((one) => ({ ...one, run })));
  if (functions.length === 0) return { turnTo: () => null };
  let wantedPc;
  const title = ({ run, kernel, name, duration_ns }) =>
    `${page.comparing ? `${run.label}: ` : ""}kernel ${kernel}, ${name}, ${duration(duration_ns)}`;
  const { label, panel, choose } = chooser("Function", functions.map(title), (n) => sourcePanes(codeOf(functions[n].code), wantedPc));
  const note =
    "Shares are of the function's warp cycles. A stall counts for the instruction that waited, and as caused by the load " +
    "that it waited for. Click a row to see its counterpart.";
  const view = section("Source", note, label, panel);
  const turnTo = (run, finding) => {
    const position = functions.findIndex((one) => one.run === run && one.function === finding.function);
    if (position < 0 || !("kernel" in finding)) return null;
    return () => {
      wantedPc = finding.pc;
      choose(position);
      wantedPc = undefined;
      view.scrollIntoView({ behavior: "smooth" });
    };
  };
  return { view, turnTo };
}

/** The file may be anyone's, so each value is forced to its type. */
function codeOf(text) {
  const code = JSON.parse(text);
  const listed = (items) => (Array.isArray(items) ? items.filter(Boolean) : []);
  const number = (value) => (Number.isFinite(value) ? value : 0);
  const instructions = listed(code.instructions).map((one) => ({
    ...Object.fromEntries(activityKeys.map((key) => [key, number(one[key])])),
    stalls: Object.entries(one.stalls ?? {}).map(([name, cycles]) => [name, number(cycles)]),
    pc: number(one.pc),
    text: String(one.text),
    place: number(one.line) > 0 ? `${number(one.file)}:${one.line}` : "",
  }));
  const byPlace = new Map();
  for (const one of instructions) (byPlace.get(one.place) ?? byPlace.set(one.place, []).get(one.place)).push(one);
  const files = listed(code.files).map((file, n) => {
    const texts = new Map(listed(file.lines).map(({ line, text }) => [number(line), String(text)]));
    const used = [...byPlace.keys()].filter((place) => place.startsWith(`${n}:`)).map((place) => Number(place.split(":")[1]));
    const numbers = [...new Set([...texts.keys(), ...used])].sort((a, b) => a - b);
    const lineOf = (line) => ({ line, text: texts.get(line) ?? "", place: `${n}:${line}`, members: byPlace.get(`${n}:${line}`) ?? [] });
    return { path: String(file.path), found: texts.size > 0, lines: numbers.map(lineOf) };
  });
  return { instructions, files: files.filter((file) => file.lines.length > 0) };
}

const totalOf = (members, key) => sum(members.map((one) => one[key]));
const stalledOf = (members) => sum(members.flatMap((one) => one.stalls.map(([, cycles]) => cycles)));

function stallsOf(members) {
  const stalls = new Map();
  for (const [name, cycles] of members.flatMap((one) => one.stalls)) stalls.set(name, (stalls.get(name) ?? 0) + cycles);
  return largestFirst(stalls);
}

/** The columns that a line and an instruction share. Each takes the instructions of its row. */
function activityColumns(instructions, colourOf) {
  const cycles = totalOf(instructions, "executed") + stalledOf(instructions);
  const share = (part) => (part / cycles >= 0.0005 ? percent((100 * part) / cycles) : "");
  const stalls = (members) => {
    const stalled = stalledOf(members);
    const part = ([name, part]) => [part / stalled, colourOf(name), `${withTerm("stalls.", name)}: ${percent((100 * part) / cycles)}`];
    return share(stalled) && [share(stalled), bar(stallsOf(members).map(part))];
  };
  const perRequest = (members) => {
    const global = members.filter((one) => one.sectors > 0);
    if (global.length === 0) return "";
    const wasteful = totalOf(global, "excess_sectors") > totalOf(global, "sectors") / 3;
    return el(wasteful ? "b.bad" : "span", fixed(totalOf(global, "sectors") / totalOf(global, "requests"), 1));
  };
  const conflicts = (members) => {
    const count = totalOf(members.filter((one) => one.sectors === 0), "excess_wavefronts");
    return count > 0 && el("b.bad", compact(count));
  };
  return [
    ["Executed", (members) => members.length > 0 && compact(totalOf(members, "executed"))],
    ["Stalls", stalls],
    ["Caused", (members) => share(totalOf(members, "caused_stalls"))],
    ["Sectors /req", perRequest],
    ["Bank confl.", conflicts],
  ];
}

function sourcePanes({ instructions, files }, wantedPc) {
  if (instructions.length === 0) return absent("No instruction ran.");
  const reasons = stallsOf(instructions).map(([name]) => name).slice(0, palette.length);
  const colourOf = (name) => palette[reasons.indexOf(name)] ?? grey;
  const columns = activityColumns(instructions, colourOf);
  const row = (label, text, members, place) => {
    const cells = columns.map(([, cell]) => el("td.number", cell(members)));
    const onclick = () => members.length > 0 && select(members[0], place);
    return Object.assign(el("tr", { onclick }, el("td.note", label), el("td.text", text), cells), { place, members });
  };
  const pane = (first, second, body) =>
    el("div.pane", el("table", el("thead", el("tr", el("th", first), el("th.text", second), columns.map(([title]) => el("th.number", title)))), body));
  const wholeRow = (...content) => el("tr", el("td.across", { colSpan: 2 + columns.length }, content));

  const lineRows = files.flatMap(({ path, found, lines }) => [
    wholeRow(el("b", path), !found && " was not found. Give its folder to sim --source-folder."),
    ...lines.flatMap(({ line, text, members, place }, n) => [n > 0 && lines[n - 1].line + 1 < line && wholeRow("⋮"), row(line, text, members, place)]),
  ]);
  const [lineBody, codeBody] = [el("tbody", lineRows), el("tbody")];
  const panes = [files.length > 0 && pane("Line", "Source", lineBody), pane("PC", "Machine code (SASS)", codeBody)];

  /** Shows the code around an instruction, and marks all that belongs to its line. */
  function select(chosen, place) {
    const first = Math.max(0, instructions.indexOf(chosen) - instructionsAtOnce / 2);
    const end = Math.min(instructions.length, first + instructionsAtOnce);
    const more = (count, where, next) =>
      count > 0 && wholeRow(el("button", `${counted(count, "instruction")} ${where}`, { onclick: () => select(next, next.place) }));
    const rows = instructions.slice(first, end).map((one) => row(one.pc.toString(16).padStart(4, "0"), one.text, [one], one.place));
    codeBody.replaceChildren(...[more(first, "before", instructions[first - 1]), ...rows, more(instructions.length - end, "after", instructions[end])].filter(Boolean));
    for (const body of [lineBody, codeBody]) {
      for (const one of body.rows) one.classList.toggle("chosen", place ? one.place === place : one.members?.[0] === chosen);
      const target = [...body.rows].find((one) => one.members?.includes(chosen));
      const scroller = body.closest(".pane");
      if (target && scroller) setTimeout(() => (scroller.scrollTop = target.offsetTop - scroller.clientHeight / 2));
    }
  }
  const weight = (one) => Math.max(stalledOf([one]), one.caused_stalls);
  const start = instructions.find((one) => one.pc === wantedPc) ?? instructions.reduce((a, b) => (weight(b) > weight(a) ? b : a));
  select(start, start.place);
  return [
    legend(reasons.map((name) => [colourOf(name), withTerm("stalls.", name)])),
    files.length === 0 && el("p.note", "The trace has no source lines. Compile with -lineinfo to get them."),
    el("div.panes", panes),
  ];
}
