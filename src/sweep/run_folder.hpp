#pragma once

#include <array>
#include <filesystem>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "analysis/read/files.hpp"
#include "sweep/job.hpp"

namespace warpstack::sweep {

enum class State : std::uint8_t { done, failed, killed, running, waiting };
inline constexpr std::array<std::string_view, 5> state_names{"done", "failed", "killed", "running", "waiting"};
inline std::string_view name_of(State state) { return state_names.at(static_cast<std::size_t>(state)); }

/// One job's place in the cache. Its state follows from its files alone, each of which appears whole or not at all, so
/// any process may be killed at any time, and any number of sweeps on any hosts may share it. A result that was
/// damaged afterwards does not count as done.
class RunFolder {
 public:
  explicit RunFolder(std::filesystem::path path) : path_(std::move(path)) {}

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] State state() const;
  /// Why a run that has `failed` did.
  [[nodiscard]] std::string error() const;
  /// Of a run that is `done`.
  [[nodiscard]] analysis::RunFigures figures() const;

  /// Writes the job down for a worker, and forgets an earlier failure.
  void prepare(const Job& job) const;
  /// Is the worker: waits for any other, and unless that has done the job, gives `simulate` the job's arguments.
  /// What that throws becomes the run's error. From here on, the process's output goes to the folder's log.
  void work(const std::function<void(const std::vector<std::string>& arguments)>& simulate) const;

 private:
  std::filesystem::path path_;
};

/// Whether starting it could change its state.
inline bool is_unfinished(const RunFolder& run) {
  const State state = run.state();
  return state != State::done && state != State::failed;
}

}  // namespace warpstack::sweep
