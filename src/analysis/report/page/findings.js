// The findings of a run: why it is slow, and what would help.
"use strict";

/** `showSource(run, finding)` gives a function that turns the source view to a finding, if it has that kernel. */
function findingsSection(page, showSource) {
  const runs = page.runs.filter((run) => run.findings);
  if (runs.length === 0) return false;
  const all = runs.flatMap((run) => run.findings);
  if (all.length === 0) return section("Findings", "", absent("No cause that warpstack knows of takes a notable share of the time."));
  const note = all.every((finding) => finding.replayed)
    ? "Each gain is the share of the run's time that a replay without the cause saved."
    : "Each gain is the share of the run's time that a repair would save. Those with ~ are estimates, which sim --gains measures.";
  const largest = Math.max(...all.map((finding) => finding.gain));
  const listOf = (run) => {
    const columns = [
      ["Gain", "number.gain", (finding) => gainOf(finding, run, largest)],
      ["Cause, and what to try", "finding", (finding) => describeFinding(finding, showSource(run, finding))],
    ];
    const list = run.findings.length > 0 ? table(columns, run.findings, page.comparing ? 2 : 5) : absent("There are none.");
    return [page.comparing && legend([[run.colour, run.label]]), list];
  };
  return section("Findings", note, runs.map(listOf));
}

function gainOf(finding, run, largest) {
  const text = `${finding.replayed ? "" : "~"}${percent(100 * finding.gain, finding.gain < 0.095 ? 1 : 0)}`;
  return [el("b", text), bar([[finding.gain / largest, run.colour, ""]])];
}

function describeFinding(finding, onclick) {
  const launches = finding.launches > 1 && ` (${counted(finding.launches, "launch", "launches")})`;
  const kernel = "kernel" in finding && [` in kernel ${finding.kernel}, `, el("span", finding.name, { title: finding.full_name }), launches];
  const where = onclick ? el("button", finding.where || "source", { onclick }) : finding.where;
  return [
    el("div", el("b", finding.title), kernel, where && [", ", where]),
    el("div", finding.evidence),
    el("div.advice", finding.advice),
  ];
}
