#pragma once

#include <map>
#include <vector>

#include "gpu/config/settings.hpp"
#include "gpu/observer.hpp"
#include "run/result.hpp"
#include "trace/trace.hpp"

namespace warpstack::run {

/// Adds up what one GPU reports in a replay.
class Tally {
 public:
  /// Both must outlive it.
  Tally(const trace::Trace& trace, const gpu::Settings& settings) : trace_(trace), settings_(settings) {}

  void add(gpu::KernelRun&& run, const trace::Code& code);
  /// `is_beside_kernels` says that its stream has none, so that it is meant to overlap with them.
  void add(const gpu::CopyRun& run, bool is_beside_kernels);
  void add(const gpu::CollectiveRun& run);
  void add(const gpu::Counts& counts) { counts_ += counts; }
  void add(const FlashResult& flash) { result_.flash = flash; }

  [[nodiscard]] std::uint64_t kernels() const { return result_.kernels.size(); }
  /// Of the last command so far.
  [[nodiscard]] Time end() const { return std::max(end_, end_of_collectives_); }
  [[nodiscard]] Figures figures_until(Time end) const;
  /// For a run that lasts until `run_end`. It has no power and no warnings yet.
  Result finish(Time run_end) &&;

  void serialize(Archive& archive) {
    archive(result_.kernels, result_.functions, function_positions_, result_.unknown_opcodes, result_.copies,
            result_.copy_times, result_.communication.collectives, result_.communication.counts, end_,
            end_of_collectives_, launch_cost_, sm_active_cycles_, counts_, copied_spans_);
  }

 private:
  /// A stretch of the run's time that a copy has added.
  struct CopiedSpan {
    std::size_t command = 0;
    Time start{};
    Time end{};
    bool is_beside_kernels = false;

    void serialize(auto& archive) { archive(command, start, end, is_beside_kernels); }
  };

  /// Returns how much later the run ends for something that has just ended.
  Time extend(Time start, Time duration);
  Time take_back_from(Time start);
  /// Returns the position of its function.
  std::size_t add_to_function(const gpu::KernelRun& run, const trace::Code& code);

  const trace::Trace& trace_;
  const gpu::Settings& settings_;
  Result result_;
  /// By `FunctionProfile::key`.
  std::map<std::uint64_t, std::size_t> function_positions_;
  /// Of kernels and copies.
  Time end_{};
  Time end_of_collectives_{};
  Time launch_cost_{};
  Cycle sm_active_cycles_ = 0;
  gpu::Counts counts_;
  std::vector<CopiedSpan> copied_spans_;
};

/// Counts the static instructions of each unknown mnemonic.
void note_unknown_opcodes(const trace::Code& code, Result& result);

}  // namespace warpstack::run
