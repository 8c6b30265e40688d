// The parts of a report about several GPUs and their collectives.

#include <fmt/format.h>

#include <map>

#include "base/text_table.hpp"
#include "output/sections.hpp"
#include "run/ranks.hpp"

namespace warpstack::output {
namespace {

const trace::Collective& call_of(const Report& report, const run::CollectiveResult& collective) {
  return std::get<trace::Collective>(report.trace.commands()[collective.command].action);
}

std::string in_microseconds(Time time) { return fmt::format("{:.2f}", to_nanoseconds(time) / 1e3); }

void write_times(JsonWriter& json, const run::Result& rank) {
  json.key("compute_ns").value(to_nanoseconds(rank.computing));
  json.key("communication_ns").value(to_nanoseconds(rank.communication.duration));
  json.key("exposed_ns").value(to_nanoseconds(rank.communication.exposed));
  json.key("waited_ns").value(to_nanoseconds(rank.communication.waited));
}

void write_like_collectives(const Report& report, const TextSink& out) {
  struct Sum {
    std::int64_t calls = 0;
    Time duration{};
    Time exposed{};
  };
  std::map<std::vector<std::string>, Sum> sums;
  for (const run::CollectiveResult& collective : report.result.communication.collectives) {
    const trace::Collective& call = call_of(report, collective);
    Sum& sum = sums[{std::string(trace::name_of(call.kind)), with_commas(report.trace.groups().at(call.group).size),
                     with_commas(trace::bytes_of(call)), collective.algorithm, collective.protocol,
                     std::to_string(collective.channels)}];
    sum = {sum.calls + 1, sum.duration + collective.duration, sum.exposed + collective.exposed};
  }
  std::vector<std::pair<std::vector<std::string>, Sum>> rows(sums.begin(), sums.end());
  std::ranges::stable_sort(rows, std::greater(), [](const auto& row) { return row.second.duration; });
  TextTable table({"collective", numeric("ranks"), numeric("bytes"), "algorithm", "protocol", numeric("SMs"),
                   numeric("calls"), numeric("mean (us)"), numeric("exposed (us)")});
  for (auto& [cells, sum] : rows) {
    cells.insert(cells.end(),
                 {with_commas(sum.calls), in_microseconds(sum.duration / sum.calls), in_microseconds(sum.exposed)});
    table.add(std::move(cells));
  }
  table.write_apart(out);
}

}  // namespace

void write_collectives_json(JsonWriter& json, const Report& report, const run::Result& rank) {
  json.objects(rank.communication.collectives, [&](const run::CollectiveResult& collective) {
    const trace::Collective& call = call_of(report, collective);
    json.key("kind").value(trace::name_of(call.kind));
    json.key("group").value(fmt::format("{:#x}", call.group));
    json.key("group_size").value(report.trace.groups().at(call.group).size);
    json.key("bytes").value(trace::bytes_of(call));
    json.key("type").value(call.type);
    json.key("layer").value(call.layer);
    json.key("phase").value(trace::name_of(call.phase));
    json.key("stream").value(report.trace.commands()[collective.command].stream);
    json.key("algorithm").value(collective.algorithm);
    json.key("protocol").value(collective.protocol);
    json.key("channels").value(collective.channels);
    json.key("start_ns").value(to_nanoseconds(collective.start));
    json.key("duration_ns").value(to_nanoseconds(collective.duration));
    json.key("waited_ns").value(to_nanoseconds(collective.waited));
    json.key("exposed_ns").value(to_nanoseconds(collective.exposed));
  });
}

void write_node_json(JsonWriter& json, const run::Result& result) {
  json.object([&] {
    json.key("gpus").value(result.gpus);
    json.key("simulated_gpus").value(result.other_ranks.size() + 1);
    json.key("shown_rank").value(result.rank);
    write_times(json, result);
    if (const std::optional<double> joules = run::joules_of_all_gpus(result)) json.key("energy_j").value(*joules);
  });
}

void write_rank_times_json(JsonWriter& json, const run::Result& rank) {
  json.key("rank").value(rank.rank);
  json.key("device").value(rank.device);
  json.key("end_ns").value(to_nanoseconds(rank.end));
  write_times(json, rank);
  if (rank.total.power) json.key("energy_j").value(rank.total.power->draw.joules());
}

void write_ranks_summary(const Report& report, const TextSink& out) {
  const run::Result& result = report.result;
  if (!result.has_ranks()) return;
  if (!result.communication.collectives.empty()) write_like_collectives(report, out);
  const std::optional<double> joules = run::joules_of_all_gpus(result);
  TextTable table({numeric("rank"), numeric("kernels"), numeric("compute (us)"), numeric("communication (us)"),
                   numeric("exposed (us)"), numeric("waiting for ranks (us)"), numeric("end (us)"),
                   numeric(joules ? "energy (mJ)" : "")});
  for (const run::Result* rank : run::all_ranks_of(result)) {
    const run::Communication& communication = rank->communication;
    table.add({std::to_string(rank->rank), with_commas(rank->kernels.size()), in_microseconds(rank->computing),
               in_microseconds(communication.duration), in_microseconds(communication.exposed),
               in_microseconds(communication.waited), in_microseconds(rank->end),
               rank->total.power ? fmt::format("{:.3f}", 1e3 * rank->total.power->draw.joules()) : ""});
  }
  table.write_apart(out);
  out(fmt::format("{} {} {} us{}. ", counted(result.gpus, "GPU"), result.gpus == 1 ? "takes" : "take",
                  in_microseconds(result.total.duration), joules ? fmt::format(" and {:.3f} mJ", 1e3 * *joules) : ""));
  if (result.communication.collectives.empty()) return out("No collective was simulated.\n");
  out(fmt::format("{:.0f}% of that time is exposed communication{}.\n",
                  100 * to_nanoseconds(result.communication.exposed) / to_nanoseconds(result.total.duration),
                  result.other_ranks.empty() ? "" : fmt::format(" on rank {}", result.rank)));
}

}  // namespace warpstack::output
