#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "instrument/collective_call.hpp"
#include "trace/kernel_choice.hpp"
#include "trace/launch_classes.hpp"
#include "tracer/session/allocation_log.hpp"
#include "tracer/session/labels.hpp"
#include "tracer/session/recording.hpp"
#include "tracer/session/settings.hpp"

namespace warpstack::tracer {

/// What one process records, and when: all of tracing that needs no GPU. It takes one thread at a time.
class Session {
 public:
  struct Totals {
    /// Kernels and collectives.
    std::uint64_t traced = 0;
    /// Launches that could not be traced, and other losses.
    std::uint64_t problems = 0;
  };

  Session(const Labels& labels, DescribeDevice describe_device)
      : labels_(labels), describe_device_(std::move(describe_device)) {}

  /// `success_marker` is a file to remove at the first problem. Throws InputError.
  void start(const std::filesystem::path& path, Selection selection, std::filesystem::path success_marker = {});
  Totals stop();
  [[nodiscard]] bool started() const { return recording_.has_value(); }

  void set_profiling(bool on) { profiling_ = on; }
  /// A pause leaves out all work that belongs to no layer.
  void set_paused(bool paused) { paused_ = paused; }
  void set_rank(Membership of_process) { ranks_.set_process(of_process); }
  /// Whether launches and copies count at this moment.
  [[nodiscard]] bool in_window(bool has_layer = false) const;

  /// Numbers a launch in the window, and returns its number if it is to be traced.
  std::optional<std::uint64_t> choose(const std::string& name, bool has_layer = false);
  /// Whether any of these next launches would be chosen. If none would, they are numbered and done with.
  bool choose_any(std::span<const std::string> names);

  /// When sampling, gives a chosen launch its class, and marks it if it is a repeat that need not be recorded.
  void classify(trace::Kernel& kernel);

  /// It needs a session that has started.
  trace::TraceWriter& writer() { return recording_->writer(); }
  void change_order(const std::function<void(instrument::StreamOrder&)>& change);
  /// While this is on, commands wait, so that a tensor that is named meanwhile comes before the kernels that made it.
  void hold_back(bool on);

  /// Throws Failure if the disk is full. The others report the error instead.
  void add_kernel(const trace::Kernel& kernel, instrument::Queue queue, const trace::WrittenKernel& written);
  /// The launch stays in the trace with no CTAs, so that nobody takes the trace for whole.
  void add_untraced(const trace::Kernel& kernel, instrument::Queue queue, std::string_view reason);
  /// The same with no error, for a repeat.
  void add_unrecorded(const trace::Kernel& kernel, instrument::Queue queue);
  void add_copy(const trace::Copy& copy, instrument::Queue queue);
  /// One from before the window still tells which rank its GPU is.
  void add_collective(const instrument::CollectiveCall& call, instrument::Queue queue);
  /// A collective runs that cannot be recorded.
  void miss_collective(std::string_view reason);
  /// Those from before the window are added when it opens.
  void add_allocation(const trace::Allocation& allocation, std::uint32_t device);
  /// Tells the user on standard error, and whoever opens the trace.
  void warn(std::string_view problem);
  /// The same inside the window, and once in a recording.
  void warn_once(std::string_view problem);
  /// The same for something that makes the recording count as failed.
  void report_error(std::string_view problem);

 private:
  void add(trace::Command command, instrument::Queue queue, const trace::WrittenKernel& written = {});
  void add_new_allocations();
  /// Runs it now, or once commands are no longer held back.
  void run_or_defer(std::function<void()> step);
  void store_warning(std::string_view problem);
  /// A full disk ends the recording, but must not disturb the program.
  void unless_broken(const std::function<void()>& write);

  const Labels& labels_;
  DescribeDevice describe_device_;
  Ranks ranks_;
  /// By group and GPU.
  std::map<std::pair<std::uint64_t, std::uint32_t>, std::uint32_t> members_;
  std::optional<Recording> recording_;
  Selection selection_;
  trace::KernelChoice choice_{{}};
  trace::LaunchClasses classes_;
  std::filesystem::path success_marker_;
  bool profiling_ = false;
  bool paused_ = false;
  std::uint64_t launches_ = 0;
  Totals totals_;
  std::set<std::string> said_once_;

  AllocationLog allocations_;
  std::optional<std::vector<std::function<void()>>> held_back_;
};

}  // namespace warpstack::tracer
