#include <fmt/core.h>

#include "base/byte_size.hpp"
#include "base/json_writer.hpp"
#include "base/text_table.hpp"
#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "gpu/config/machines.hpp"
#include "run/lone_collective.hpp"
#include "trace/limits.hpp"
#include "trace/malformed.hpp"

namespace warpstack::cli {
namespace {

struct CollectiveArguments {
  std::string kind;
  std::optional<int> gpus;
  std::string bytes;
  std::string type = "bfloat16";
  std::string gpu{gpu::default_machine};
  std::vector<std::string> overrides;
  std::string launch = "stream";
  std::string json;
};

trace::Collective call_from(const CollectiveArguments& arguments) {
  if (arguments.kind.empty()) throw InputError("name a COLLECTIVE, such as all-reduce");
  const std::uint64_t bytes = parse_byte_size(arguments.bytes, fmt::format("--bytes {}", arguments.bytes));
  if (bytes == 0 || bytes > trace::max_collective_bytes) throw InputError("--bytes must be from 1 to 1 TiB");
  trace::Collective call{
      .kind = static_cast<trace::Collective::Kind>(std::ranges::find(trace::collective_names, arguments.kind) -
                                                   trace::collective_names.begin()),
      .type = arguments.type,
      .launch = arguments.launch == "graph" ? trace::LaunchKind::graph : trace::LaunchKind::stream};
  if (call.kind == trace::Collective::Kind::send_receive) {
    // The last rank is the furthest away.
    const std::uint32_t peer = static_cast<std::uint32_t>(*arguments.gpus) - 1;
    call.messages = {{.sends = true, .peer = peer, .bytes = bytes}, {.peer = peer, .bytes = bytes}};
  } else {
    call.bytes = bytes;
  }
  return call;
}

void run_collective(const CollectiveArguments& given) {
  ParameterFiles files = gpu::read_machine_files(given.gpu, given.overrides);
  const gpu::Settings machine = gpu::make_settings(std::move(files.values));
  CollectiveArguments arguments = given;
  arguments.gpus = given.gpus.value_or(machine.node.gpus);
  const trace::Collective call = call_from(arguments);
  Destination json_file(arguments.json, files.paths);

  const auto gpus = static_cast<std::uint32_t>(*arguments.gpus);
  const run::CollectiveResult timed = run::time_collective(call, gpus, machine);
  const std::uint64_t bytes = call.messages.empty() ? call.bytes : call.messages.front().bytes;
  const int nodes = divide_up(*arguments.gpus, machine.node.gpus);
  const double rate = static_cast<double>(bytes) / to_nanoseconds(timed.duration);
  const double bus_rate = rate * run::bus_factor(call.kind, gpus);

  if (json_file.wanted()) {
    JsonWriter json(json_file.sink(), 1);
    json.object([&] {
      json.key("schema").value(1);
      json.key("gpu").value(machine.name);
      json.key("checked").value(machine.checked());
      json.key("kind").value(arguments.kind);
      json.key("gpus").value(gpus);
      json.key("nodes").value(nodes);
      json.key("bytes").value(bytes);
      json.key("type").value(call.type);
      json.key("algorithm").value(timed.algorithm);
      json.key("protocol").value(timed.protocol);
      json.key("channels").value(timed.channels);
      json.key("duration_ns").value(to_nanoseconds(timed.duration));
      json.key("algorithm_bytes_per_s").value(1e9 * rate);
      json.key("bus_bytes_per_s").value(1e9 * bus_rate);
    });
  }
  if (commit_together({&json_file})) return;
  print(fmt::format("{} of {} on {} of {} in {}\n", arguments.kind, counted(bytes, "byte"), counted(gpus, "GPU"),
                    trace::printable(machine.name), counted(nodes, "node")));
  TextTable table({numeric("time (us)"), numeric("algbw (GB/s)"), numeric("busbw (GB/s)"), "algorithm", "protocol",
                   numeric("SMs")});
  table.add({fmt::format("{:.2f}", to_nanoseconds(timed.duration) / 1e3), fmt::format("{:.1f}", rate),
             fmt::format("{:.1f}", bus_rate), timed.algorithm, timed.protocol, std::to_string(timed.channels)});
  table.write_apart(print);
}

}  // namespace

void add_collective(Command& program) {
  Command command = program.subcommand(
      "collective", "Give the time of one collective on several GPUs",
      {"warpstack collective all-reduce --gpus 8 --bytes 16MiB",
       "warpstack collective all-gather --gpus 32 --bytes 1GiB --gpu a100 --json -",
       "warpstack collective all-reduce --gpus 4 --bytes 64KiB --launch graph --set collective.library=vllm"});
  CollectiveArguments& arguments = command.runs_with(run_collective);
  command
      .choice("COLLECTIVE", {trace::collective_names.begin(), trace::collective_names.end()}, arguments.kind,
              "What the GPUs do")
      .integer("--gpus", 1, trace::max_ranks, arguments.gpus, "How many take part (default: one node's)")
      .required("--bytes", "SIZE", arguments.bytes,
                "The larger of a GPU's two buffers, as in nccl-tests; such as 16MiB")
      .choice("--type",
              {"bfloat16", "float16", "float32", "float64", "float8_e4m3fn", "float8_e5m2", "int8", "uint8", "int32",
               "uint32", "int64", "uint64"},
              arguments.type, "The type of the elements (default bfloat16)")
      .option("--gpu", "NAME|FILE", arguments.gpu, "A built-in machine or a TOML file (default h100)")
      .repeated("--set", "KEY=VALUE", arguments.overrides,
                "Change a parameter, such as node.link or collective.algorithm")
      .choice("--launch", {"stream", "graph"}, arguments.launch, "How it is launched (default stream)")
      .option("--json", "FILE|-", arguments.json, "Write the result as JSON");
}

}  // namespace warpstack::cli
