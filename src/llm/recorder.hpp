#pragma once

#include <filesystem>
#include <optional>
#include <span>

#include "base/temporary_folder.hpp"
#include "llm/operator.hpp"

namespace warpstack::llm {

using Launches = std::vector<Launch>;

/// The files of python/warpstack/_llm. Throws `InputError` if they are not installed beside this program.
std::vector<std::filesystem::path> kernel_sources();

/// Has Python compile launches with Triton and execute them by shape, and keeps their traces.
class Recorder {
 public:
  /// The kernels are compiled for that built-in machine.
  explicit Recorder(std::string machine);

  /// It lasts from run to run, unless the user has no place for it.
  [[nodiscard]] const std::filesystem::path& cache() const { return cache_; }
  /// It is named by a digest of the launches and of the kernels' source.
  [[nodiscard]] std::filesystem::path trace_of(const Launches& launches) const;
  /// Makes those of their traces that are missing or damaged. Throws `InputError` without Triton, or `Failure`.
  void record(std::span<const Launches> traces) const;

 private:
  std::string machine_;
  std::string source_digest_;
  std::optional<TemporaryFolder> stand_in_;
  std::filesystem::path cache_;
};

}  // namespace warpstack::llm
