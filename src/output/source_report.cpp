// The source view: the code of the functions that take longest, with what each instruction and each line did.

#include <fmt/format.h>

#include <map>
#include <set>

#include "base/lists.hpp"
#include "base/text_table.hpp"
#include "findings/wording.hpp"
#include "output/assembly.hpp"
#include "output/sections.hpp"
#include "output/source_files.hpp"
#include "trace/kernel_name.hpp"
#include "trace/malformed.hpp"

namespace warpstack::output {
namespace {

/// What an instruction did, or all those of a line.
struct Activity {
  gpu::InstructionCounts issues;
  gpu::AccessCounts accesses;
  gpu::StallCounts stalls;

  Activity& operator+=(const Activity& other) {
    issues += other.issues;
    accesses += other.accesses;
    stalls += other.stalls;
    return *this;
  }
  [[nodiscard]] std::int64_t cycles() const { return issues.executed + issues.stalled; }
};

struct ViewedFunction {
  const run::FunctionProfile* profile = nullptr;
  /// The first that was simulated.
  const run::KernelResult* kernel = nullptr;
  std::size_t launches = 0;
  Time duration{};

  [[nodiscard]] Activity activity_of(std::size_t instruction) const {
    return {profile->instructions[instruction], profile->details.accesses[instruction],
            profile->details.stalls[instruction]};
  }
};

/// The `most` that take longest, and those that have one of the first `most` findings.
std::vector<ViewedFunction> functions_to_view(const Report& report, std::size_t most) {
  auto functions =
      list_of<ViewedFunction>(report.result.functions, [](const auto& profile) { return ViewedFunction{&profile}; });
  for (const run::KernelResult& kernel : report.result.kernels) {
    ViewedFunction& function = functions[kernel.function];
    if (function.kernel == nullptr && kernel.estimated != run::Estimated::repeat) function.kernel = &kernel;
    ++function.launches;
    function.duration += kernel.figures.duration;
  }
  std::set<std::size_t> with_findings;
  for (const findings::Finding& finding : at_most(most, report.findings)) {
    if (!finding.is_of_run) with_findings.insert(finding.kernel()->function);
  }
  std::ranges::stable_sort(functions, std::greater(), &ViewedFunction::duration);
  std::vector<ViewedFunction> viewed;
  for (const ViewedFunction& function : functions) {
    if (function.kernel != nullptr && (viewed.size() < most || with_findings.contains(function.kernel->function)))
      viewed.push_back(function);
  }
  return viewed;
}

bool has_line(const isa::Instruction& instruction, const trace::Code& code) {
  return instruction.source_line != 0 && instruction.source_file < code.source_files.size();
}

/// Only the lines around those that ran.
void write_file_json(JsonWriter& json, const Report& report, const std::string& path,
                     const std::set<std::uint32_t>& used) {
  constexpr std::size_t context = 4;
  const std::vector<std::string> lines =
      used.empty() ? std::vector<std::string>() : lines_of_source(path, report.source_folders);
  json.key("path").value(path);
  json.key("lines").array([&] {
    std::size_t next = 1;
    for (const std::size_t line : used) {
      for (next = std::max(next, line - std::min(line, context)); next <= std::min(line + context, lines.size());
           ++next) {
        json.object([&] {
          json.key("line").value(next);
          json.key("text").value(lines[next - 1]);
        });
      }
    }
  });
}

void write_activity_json(JsonWriter& json, const Activity& activity) {
  const auto write_unless_zero = [&](std::string_view key, std::int64_t count) {
    if (count != 0) json.key(key).value(count);
  };
  const auto& [issues, accesses, stalls] = activity;
  json.key("executed").value(issues.executed);
  json.key("lanes").value(issues.lanes);
  json.key("stalls").object([&] {
    for (const auto& stall : gpu::all_stalls) write_unless_zero(stall.name, stalls.waited[stall.key]);
  });
  write_unless_zero("caused_stalls", stalls.caused);
  write_unless_zero("requests", accesses.requests);
  write_unless_zero("sectors", accesses.sectors);
  write_unless_zero("excess_sectors", accesses.excess_sectors);
  write_unless_zero("wavefronts", accesses.wavefronts);
  write_unless_zero("excess_wavefronts", accesses.excess_wavefronts);
}

void write_function_json(JsonWriter& json, const Report& report, const ViewedFunction& function) {
  const auto reader = report.trace.read_kernel(function.kernel->command);
  const trace::Code& code = reader->code();
  json.key("kernel").value(report.launch_of(*function.kernel).id);
  json.key("name").value(report.launch_of(*function.kernel).name);
  json.key("function").value(function.kernel->function);
  json.key("launches").value(function.launches);
  json.key("duration_ns").value(to_nanoseconds(function.duration));
  std::vector<std::size_t> executed = code.address_order();
  std::erase_if(executed, [&](std::size_t n) { return function.profile->instructions[n].executed == 0; });
  std::vector<std::set<std::uint32_t>> used(code.source_files.size());
  json.key("instructions").objects(executed, [&](std::size_t n) {
    const isa::Instruction& instruction = code.instructions[n];
    json.key("pc").value(instruction.pc);
    json.key("text").value(assembly(instruction, reader->generation()));
    if (has_line(instruction, code)) {
      json.key("file").value(instruction.source_file);
      json.key("line").value(instruction.source_line);
      used[instruction.source_file].insert(instruction.source_line);
    }
    write_activity_json(json, function.activity_of(n));
  });
  json.key("files").numbered_objects(
      used.size(), [&](std::size_t n) { write_file_json(json, report, code.source_files[n], used[n]); });
}

/// A row of the terminal's view: a line of source, or an instruction that has none.
struct Spot {
  std::string place;
  std::string text;
  Activity activity;
  /// Those to global and local memory.
  std::int64_t sector_requests = 0;
  std::int64_t bank_conflicts = 0;
};

std::vector<Spot> spots_of(const Report& report, const ViewedFunction& function) {
  const auto reader = report.trace.read_kernel(function.kernel->command);
  const trace::Code& code = reader->code();
  const auto files = list_of<std::vector<std::string>>(
      code.source_files, [&](const auto& path) { return lines_of_source(path, report.source_folders); });
  std::map<std::pair<std::size_t, std::size_t>, Spot> spots;
  for (const std::size_t n : code.address_order()) {
    const isa::Instruction& instruction = code.instructions[n];
    const std::size_t file = has_line(instruction, code) ? instruction.source_file : files.size();
    Spot& spot = spots[{file, file < files.size() ? instruction.source_line : instruction.pc}];
    if (file < files.size()) {
      spot.place = fmt::format("{}:{}", std::filesystem::path(code.source_files[file]).filename().string(),
                               instruction.source_line);
      spot.text = instruction.source_line <= files[file].size() ? files[file][instruction.source_line - 1] : "";
      spot.text.erase(0, spot.text.find_first_not_of(" \t"));
    } else {
      spot.place = fmt::format("{:04x}", instruction.pc);
      spot.text = assembly(instruction, reader->generation());
    }
    const Activity activity = function.activity_of(n);
    spot.activity += activity;
    spot.sector_requests += activity.accesses.sectors > 0 ? activity.accesses.requests : 0;
    spot.bank_conflicts += activity.accesses.sectors > 0 ? 0 : activity.accesses.excess_wavefronts;
  }
  return list_of<Spot>(spots, [](const auto& entry) { return entry.second; });
}

void write_function_summary(const Report& report, const ViewedFunction& function, const TextSink& out) {
  const trace::Kernel& launch = report.launch_of(*function.kernel);
  const std::vector<Spot> spots = spots_of(report, function);
  double cycles = 0;
  for (const Spot& spot : spots) cycles += static_cast<double>(spot.activity.cycles());
  const auto share = [&](std::int64_t part) { return findings::share_of(static_cast<double>(part), cycles); };
  const auto share_text = [&](std::int64_t part) { return part == 0 ? "" : fmt::format("{:.1f}%", 100 * share(part)); };
  out(fmt::format("\nkernel {}, {}: what takes or causes at least 1% of its warp cycles\n", launch.id,
                  trace::short_name(launch.name)));
  TextTable table({"where", numeric("executed"), numeric("cycles"), "top stall", numeric("caused"),
                   numeric("sectors/req"), numeric("conflicts"), "code"});
  for (const Spot& spot : spots) {
    const auto& [issues, accesses, stalls] = spot.activity;
    if (share(std::max(spot.activity.cycles(), stalls.caused)) < 0.01) continue;
    const auto top = std::ranges::max(gpu::all_stalls, {},
                                      [&](const auto& stall) { return spot.activity.stalls.waited[stall.key]; });
    table.add({trace::printable(spot.place), with_commas(issues.executed), share_text(spot.activity.cycles()),
               std::string(issues.stalled > 0 ? top.name : ""), share_text(stalls.caused),
               spot.sector_requests == 0 ? ""
                                         : fmt::format("{:.1f}", static_cast<double>(accesses.sectors) /
                                                                     static_cast<double>(spot.sector_requests)),
               spot.bank_conflicts == 0 ? "" : with_commas(spot.bank_conflicts), trace::printable(spot.text)});
  }
  table.write(out, "  ");
}

}  // namespace

void write_source_json(JsonWriter& json, const Report& report) {
  constexpr std::size_t most_functions = 16;
  json.objects(functions_to_view(report, most_functions),
               [&](const ViewedFunction& function) { write_function_json(json, report, function); });
}

void write_source_summary(const Report& report, const TextSink& out) {
  constexpr std::size_t most_functions = 3;
  if (!report.options.profiles_stalls) return;
  for (const ViewedFunction& function : functions_to_view(report, most_functions))
    write_function_summary(report, function, out);
}

}  // namespace warpstack::output
