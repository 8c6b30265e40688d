#pragma once

#include <set>
#include <string>
#include <vector>

#include "cli/output.hpp"
#include "run/simulate.hpp"
#include "run/traced_card.hpp"
#include "trace/source.hpp"
#include "trace/trace.hpp"

namespace warpstack::cli {

/// Opens a trace behind a progress bar. `kernels` are the `--kernel` arguments.
trace::Trace open_trace(const std::string& path, const std::vector<std::string>& kernels);

/// The machine that `--gpu` names, or else that of the trace's card.
run::MachineChoice choose_machine(const std::string& given, const std::string& path,
                                  const std::vector<std::string>& kernels, std::optional<int> device);

/// Prints what the user should know before trusting a run, once each and as early as it is known.
class RunWarnings {
 public:
  /// Throws `InputError` if the trace cannot run on the machine.
  RunWarnings(const trace::Trace& trace, const gpu::Settings& settings);
  void add(const run::Result& result);

 private:
  std::set<std::string> given_;
};

}  // namespace warpstack::cli
