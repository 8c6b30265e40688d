#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace warpstack::tracer {

/// Which launches to trace. A launch must meet every condition that is given.
struct Selection {
  /// As for `trace::KernelChoice`.
  std::vector<std::string> kernels;
  /// Globs, of which one must match an NVTX range that is open in any thread.
  std::vector<std::string> ranges;
  /// Between `cudaProfilerStart` and `cudaProfilerStop`.
  bool profiler_range = false;
  /// Of the launches that meet them, record only those that stand for their repeats.
  bool sample = false;
};

/// What `warpstack trace` tells the tracers in its program, through the environment.
struct TraceRequest {
  /// Each process writes its own trace here.
  std::filesystem::path folder;
  Selection selection;

  /// A tracer removes this file if anything goes wrong, which works even when the disk is full.
  [[nodiscard]] std::filesystem::path success_marker() const { return folder / "no-errors"; }
  /// It is named by the time, so that the parts sort in the order in which they started.
  [[nodiscard]] std::filesystem::path part_of_this_process() const;

  /// `NAME=VALUE` for each variable.
  [[nodiscard]] std::vector<std::string> to_environment() const;
  static std::optional<TraceRequest> from_environment();
};

/// The lines of a text, less empty ones.
std::vector<std::string> lines_of(std::string_view text);

}  // namespace warpstack::tracer
