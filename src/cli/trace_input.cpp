#include "cli/trace_input.hpp"

#include <fmt/format.h>

#include "cli/progress_bar.hpp"
#include "trace/kernel_choice.hpp"

namespace warpstack::cli {

trace::Trace open_trace(const std::string& path, const std::vector<std::string>& kernels) {
  trace::KernelChoice choice(kernels);
  trace::KernelFilter keep;
  if (!kernels.empty()) keep = [&](const trace::Kernel& kernel) { return choice.chooses(kernel); };
  trace::Trace trace = trace::Trace::open(path, keep, ProgressBar("reading").listener());
  choice.refuse_unmatched(path);
  return trace;
}

run::MachineChoice choose_machine(const std::string& given, const std::string& path,
                                  const std::vector<std::string>& kernels, std::optional<int> device) {
  if (!given.empty()) return {given};
  trace::KernelChoice choice(kernels);
  return run::machine_for(
      path, [&](const trace::Kernel& kernel) { return kernels.empty() || choice.chooses(kernel); }, device);
}

RunWarnings::RunWarnings(const trace::Trace& trace, const gpu::Settings& settings) {
  add(run::foresee(trace, settings));
}

void RunWarnings::add(const run::Result& result) {
  for (const std::string& warning : result.warnings) {
    if (given_.insert(warning).second) warn(warning);
  }
  std::vector<std::string_view> mnemonics;
  for (const auto& [mnemonic, count] : result.unknown_opcodes) {
    if (given_.insert(mnemonic).second) mnemonics.emplace_back(mnemonic);
  }
  if (!mnemonics.empty()) warn(run::describe_unknown_opcodes(mnemonics));
}

}  // namespace warpstack::cli
