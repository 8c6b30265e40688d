#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <sstream>
#include <thread>

#include "base/error.hpp"
#include "base/output_file.hpp"
#include "base/process.hpp"
#include "hardware/telemetry/child_process.hpp"
#include "run/digest.hpp"
#include "sweep/executors.hpp"

namespace warpstack::sweep {
namespace {

using namespace std::chrono_literals;

/// All that it needs comes as arguments, so that no path is ever read as shell code.
constexpr std::string_view task_script = R"(#!/bin/sh
# Usage: task PROGRAM CACHE KEY...
program=$1 cache=$2
shift $((SLURM_ARRAY_TASK_ID + 2))
exec "$program" sweep --work "$cache/$1"
)";

std::string ask_slurm(const std::vector<std::string>& command) {
  if (!find_executable(command.front())) throw Failure("--slurm needs {}, which is not on the PATH", command.front());
  hardware::ChildProcess child(command);
  const std::optional<int> status = child.wait(5min);
  std::string output = child.output();
  if (status == 0) return output;
  throw Failure("{} failed: {}", command.front(), status ? output.substr(0, output.find('\n')) : "it gave no answer");
}

/// The number after `name` and an equals sign.
std::optional<std::size_t> slurm_setting(const std::string& settings, std::string_view name) {
  const std::size_t equals = settings.find('=', settings.find(name));
  std::size_t value = 0;
  if (equals == std::string::npos || !(std::istringstream(settings.substr(equals + 1, 24)) >> value))
    return std::nullopt;
  return value;
}

/// The site's limits on an array's indexes and on its tasks, but few enough for their keys to fit a command line.
std::size_t most_tasks_in_array() {
  constexpr std::size_t most = 2000;
  const std::string settings = ask_slurm({"scontrol", "show", "config"});
  const std::size_t indexes = slurm_setting(settings, "MaxArraySize").value_or(1000);
  const std::size_t limit = std::min({most, indexes, slurm_setting(settings, "max_array_tasks").value_or(most)});
  if (limit == 0) throw Failure("this Slurm allows no job arrays: its MaxArraySize or max_array_tasks is 0");
  return limit;
}

}  // namespace

Slurm::Slurm(const std::filesystem::path& folder)
    : folder_(std::filesystem::weakly_canonical(std::filesystem::absolute(folder)) / "slurm"),
      job_name_("warpstack-" + run::digest_of(folder_.string()).substr(0, 8)) {
  // A user's defaults would hide our tasks from squeue, or keep sbatch from returning.
  for (const char* variable : {"SQUEUE_ACCOUNT", "SQUEUE_FORMAT2", "SQUEUE_LICENSES", "SQUEUE_PARTITION", "SQUEUE_QOS",
                               "SQUEUE_STATES", "SBATCH_WAIT"}) {
    ::unsetenv(variable);
  }
}

std::size_t Slurm::tasks() const {
  // Warnings come in the same text, so each task's line holds only a mark.
  std::istringstream lines(ask_slurm({"squeue", "--noheader", "--array", "--all", fmt::format("--user={}", ::getuid()),
                                      "--name=" + job_name_, "--format=+"}));
  std::size_t tasks = 0;
  for (std::string line; std::getline(lines, line);) tasks += line == "+" ? 1 : 0;
  return tasks;
}

void Slurm::wait(const std::function<void(std::size_t)>& left) const {
  constexpr int most_failures = 5;
  int failures = 0;
  // The controller is shared by a whole site, so the questions grow rarer.
  for (std::chrono::milliseconds pause = 250ms;; pause = std::min<std::chrono::milliseconds>(pause * 9 / 8, 30s)) {
    try {
      const std::size_t count = tasks();
      if (count == 0) return;
      failures = 0;
      left(count);
    } catch (const Failure&) {
      if (++failures == most_failures) throw;
    }
    std::this_thread::sleep_for(pause);
  }
}

void Slurm::submit(const std::filesystem::path& program, const std::vector<RunFolder>& runs, int at_once,
                   const std::vector<std::string>& options) const {
  std::filesystem::create_directories(folder_);
  OutputFile script(folder_ / "task");
  script.write(task_script);
  script.commit();

  const std::size_t most = most_tasks_in_array();
  for (std::size_t first = 0; first < runs.size(); first += most) {
    const std::size_t count = std::min(most, runs.size() - first);
    std::vector<std::string> command{"sbatch", "--chdir=" + folder_.string(), "--output=%A_%a.log"};
    command.insert(command.end(), options.begin(), options.end());
    command.insert(command.end(),
                   {"--job-name=" + job_name_,
                    fmt::format("--array=0-{}{}", count - 1, at_once > 0 ? fmt::format("%{}", at_once) : ""),
                    folder_ / "task", program, runs[first].path().parent_path()});
    for (std::size_t n = first; n < first + count; ++n) command.push_back(runs[n].path().filename());
    ask_slurm(command);
  }
}

}  // namespace warpstack::sweep
