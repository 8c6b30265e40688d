#pragma once

#include <chrono>
#include <deque>
#include <functional>
#include <memory>
#include <set>

#include "cli/command_line.hpp"
#include "cli/output.hpp"
#include "output/report.hpp"
#include "run/checkpoint.hpp"
#include "run/spec.hpp"

namespace warpstack::cli {

/// Declares the options of a run that `names` lists, or all of them, and `--plugin`.
void declare_run_options(Command& command, run::RunSpec& spec, const std::set<std::string>& names = {});

/// Opens the file of `--checkpoint`, which is saved on a timer. From now on, SIGINT and SIGTERM stop the run at its
/// next pause. Throws `InputError`.
std::unique_ptr<run::Checkpoint> open_checkpoint(const run::RunSpec& spec, const Command& command, Paths inputs);

/// If a signal stops the run of `work`, this ends the process by that signal once `work` has cleaned up.
void run_until_stopped(const run::RunSpec& spec, const std::function<void()>& work);

/// Carries out a `RunSpec`, for `sim` and `accel-sim`. Those differ in how they get the machine and in what they print.
class Simulation {
 public:
  using Warn = std::function<void(const std::string& warning)>;

  /// Checks the spec and opens its outputs. `has_tables` says whether the command prints the tables of `sim`, and
  /// `own_output` is one more file that it writes.
  Simulation(const run::RunSpec& spec, const Command& command, bool has_tables, const std::string& own_output = {});

  /// Reads the flash profile and the power model, and only then the trace, which can take minutes. `machine_files` are
  /// inputs that no output may replace.
  const trace::Trace& load(const gpu::Settings& machine, const Paths& machine_files);
  /// For one that the result is to hold.
  void add_warning(const std::string& warning) { warnings_.push_back(warning); }

  /// Simulates, writes the outputs, and has `print_result` print what else the command shows. `warn` hears each warning
  /// once, as early as it is known.
  void run(const gpu::Settings& machine, gpu::Options options, bool may_throttle, const Warn& warn,
           const std::function<void(const output::Report&)>& print_result);

 private:
  static std::string chakra_groups_file(const run::RunSpec& spec) {
    return spec.chakra.empty() ? "" : spec.chakra + ".groups.json";
  }
  void write_chakra(const run::Result& result, std::deque<Destination>& files);
  void refuse_unseen_output(bool has_tables) const;
  void warn_of_idle_plugins(const gpu::Settings& machine, const Warn& warn) const;
  void pass_on_warnings(const run::Result& result, const Warn& warn);
  run::Result simulate(const gpu::Settings& machine, gpu::Options options, const power::Choice& power);
  [[nodiscard]] std::vector<findings::Finding> explain(const findings::Run& run) const;
  [[nodiscard]] std::unique_ptr<StandardOutputDiversion> divert_standard_output() const;

  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  const run::RunSpec& spec_;
  Command command_;
  std::vector<std::string> outputs_;
  Paths inputs_;
  Destination json_{spec_.json, inputs_};
  Destination csv_{spec_.csv, inputs_};
  Destination perfetto_{spec_.perfetto, inputs_};
  Destination flash_requests_{spec_.flash_requests, inputs_};
  Destination dram_trace_{spec_.dram_trace, inputs_};
  Destination chakra_groups_{chakra_groups_file(spec_), inputs_};
  std::optional<flash::Profile> profile_;
  std::optional<trace::Trace> trace_;
  std::vector<std::string> warnings_;
  /// The warnings and unknown opcodes that have been passed on.
  std::set<std::string> told_;
};

}  // namespace warpstack::cli
