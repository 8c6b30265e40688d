#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "sweep/run_folder.hpp"

namespace warpstack::sweep {

/// The tasks of one sweep that are pending or running.
struct SlurmQueue {
  std::size_t tasks = 0;
  /// Those that are pending, by Slurm's reason.
  std::map<std::string, std::size_t> reasons;

  [[nodiscard]] std::size_t pending() const;
  /// Such as `3 tasks pending for Priority`.
  [[nodiscard]] std::string describe_pending() const;
  /// Whether none of them can start until somebody acts.
  [[nodiscard]] bool is_stuck() const;
};

/// A sweep's job arrays. They outlive this process, and a later one finds them by their name. Throws `Failure`.
class Slurm {
 public:
  struct Limits {
    std::size_t array_tasks = 0;
    std::size_t queued_tasks = 0;
  };
  struct Refusal {
    std::string message;
    /// The same job would be taken once others have left the queue.
    bool is_for_full_queue = false;
  };

  /// `folder` is the sweep's own. It gives the jobs their name, and takes their script and Slurm's messages.
  explicit Slurm(const std::filesystem::path& folder);

  /// Those that the site's configuration shows.
  static Limits limits();
  /// On every cluster that has taken one of the sweep's arrays.
  [[nodiscard]] SlurmQueue queue() const;
  /// Submits one array, of which `at_once` tasks may run unless it is 0. The runs must be in one cache.
  [[nodiscard]] std::optional<Refusal> submit(const std::filesystem::path& program, std::span<const RunFolder> runs,
                                              int at_once, const std::vector<std::string>& sbatch_options) const;

  [[nodiscard]] const std::string& job_name() const { return job_name_; }
  [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }
  [[nodiscard]] std::string cancel_command() const;

 private:
  /// The empty name stands for the default cluster.
  [[nodiscard]] std::set<std::string> clusters() const;
  void note_cluster(const std::string& cluster) const;

  std::filesystem::path folder_;
  std::string job_name_;
};

}  // namespace warpstack::sweep
