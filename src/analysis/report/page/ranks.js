// The part of a run's view that is about several GPUs and their collectives.
"use strict";

const rankColours = { computing: palette[0], overlapped: palette[2], exposed: palette[1] };

function ranksSection(page) {
  const rows = page.runs.flatMap((run) => run.ranks.map((rank) => ({ run, ...rank })));
  if (rows.length === 0) return false;
  const longest = Math.max(...rows.map((row) => row.end_ns));
  const timeBar = (row) => {
    const overlapped = row.communication_ns - row.exposed_ns;
    const times = { computing: row.compute_ns - overlapped, overlapped, exposed: row.exposed_ns };
    const part = ([name, time]) => [time / longest, rankColours[name], `${name} ${duration(time)}`];
    return bar(Object.entries(times).map(part));
  };
  const nameOf = ({ run, rank }) => (run.ranks.length < run.gpus ? `${rank}, for all ${whole(run.gpus)}` : String(rank));
  const columns = [
    page.comparing && ["Run", "", ({ run }) => keyed(run.colour, run.label)],
    ["Rank", "", nameOf],
    ["Compute", "number", (row) => duration(row.compute_ns)],
    ["Communication", "number", (row) => duration(row.communication_ns)],
    ["Exposed", "number", (row) => duration(row.exposed_ns)],
    ["Waiting for ranks", "number", (row) => duration(row.waited_ns)],
    ["", "wide", timeBar],
  ];
  const note =
    "Communication is exposed while no kernel runs beside it. The rest of this page is about " +
    (page.comparing ? "the rank with the most work in each run." : `rank ${page.runs[0].shown_rank}.`);
  const names = [[rankColours.computing, "kernels alone"], [rankColours.overlapped, "kernels and communication"]];
  return [
    section("Time by rank", note, table(columns, rows, 16), legend([...names, [rankColours.exposed, "exposed communication"]])),
    collectivesSection(page),
  ];
}

function collectivesSection(page) {
  const rows = page.runs.flatMap((run) => run.collectives.map((like) => ({ run, ...like })));
  const columns = [
    page.comparing && ["Run", "", ({ run }) => keyed(run.colour, run.label)],
    ["Collective", "", (row) => row.kind],
    ["Ranks", "number", (row) => whole(row.group_size)],
    ["Size", "number", (row) => withPrefix(row.bytes, "B")],
    ["Algorithm", "", (row) => row.method],
    ["Calls", "number", (row) => whole(row.calls)],
    ["Mean time", "number", (row) => duration(row.duration_ns / row.calls)],
    ["Exposed", "number", (row) => duration(row.exposed_ns)],
  ];
  return rows.length > 0 && section("Collectives", "", table(columns, rows, 10));
}
