#include "tracer/session/launcher.hpp"

#include <algorithm>
#include <fstream>
#include <map>

#include "base/error.hpp"
#include "base/output_file.hpp"
#include "base/temporary_folder.hpp"
#include "instrument/instrumented_program.hpp"
#include "trace/convert.hpp"
#include "trace/kernel_choice.hpp"
#include "trace/launches.hpp"

namespace warpstack::tracer {
namespace {

namespace fs = std::filesystem;

/// Each process's trace is named by the time at which it started. Ranks come in their own order instead.
void gather(const fs::path& folder, const fs::path& output, TracedRun& run) {
  std::vector<fs::path> parts;
  std::map<fs::path, std::optional<std::uint32_t>> rank_of;
  bool all_finished = true;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (entry.path().extension() != ".wst") continue;
    parts.push_back(entry.path());
    const trace::Trace part = trace::Trace::open(entry.path());
    for (const trace::Device& device : part.devices_with_kernels()) rank_of.emplace(entry.path(), device.rank);
    all_finished &= part.finished();
    run.collectives += std::ranges::count_if(part.commands(), [](const trace::Command& command) {
      return std::holds_alternative<trace::Collective>(command.action);
    });
    for (const auto& [position, kernel] : launches_in(part)) {
      ++run.launches;
      if (kernel.traced_ctas == 0) ++(kernel.is_repeat ? run.repeats : run.untraced_launches);
      run.warp_instructions += kernel.warp_instructions;
    }
  }
  std::ranges::sort(parts, {}, [&](const fs::path& part) { return std::pair(rank_of[part], part); });
  // A worker that leaves by `_exit` cannot finish its file, though it lost nothing.
  const bool lacks_only_end = !all_finished && run.status == 0 && !run.had_problems;
  if (parts.size() > 1 || lacks_only_end) {
    trace::concatenate(parts, output, lacks_only_end);
  } else if (!parts.empty()) {
    fs::rename(parts.front(), output);
  }
}

}  // namespace

void check_recording(const Selection& selection, const fs::path& output) {
  static_cast<void>(trace::KernelChoice(selection.kernels));
  static_cast<void>(OutputFile(output));
  if (fs::exists(output) && !fs::is_regular_file(output)) {
    throw InputError("{}: a trace can be recorded only into a regular file", output.string());
  }
}

TracedRun record_program(const Selection& selection, const fs::path& output, const RunProgram& run_program) {
  const fs::path target = fs::weakly_canonical(fs::absolute(output));
  TemporaryFolder folder(target.filename().string() + ".parts", target.parent_path());
  const TraceRequest request{folder.path(), selection};
  if (!std::ofstream(request.success_marker())) throw InputError("{}: cannot write beside it", output.string());
  TracedRun run{.status = run_program(request.to_environment())};
  run.had_problems = !fs::remove(request.success_marker());
  try {
    gather(request.folder, target, run);
  } catch (const std::exception& error) {
    folder.keep();
    throw Failure("{}; what was recorded is in {}", error.what(), request.folder.string());
  }
  return run;
}

TracedRun trace_program(const std::vector<std::string>& command, const Selection& selection, const fs::path& output) {
  instrument::InstrumentedProgram program(command);
  check_recording(selection, output);
  program.check_machine();
  return record_program(selection, output,
                        [&](std::vector<std::string> variables) { return program.run(std::move(variables)); });
}

}  // namespace warpstack::tracer
