#include "base/cpu_quota.hpp"

#include <algorithm>
#include <fstream>
#include <limits>

namespace warpstack {
namespace {

namespace fs = std::filesystem;

constexpr double no_limit = std::numeric_limits<double>::infinity();

/// Version 2 of control groups has the quota and its period in one file, and version 1 in two. Without a limit, the
/// quota is "max" or -1.
double quota_of(const fs::path& group) {
  double quota = 0;
  double period = 0;
  std::ifstream(group / "cpu.max") >> quota >> period;
  std::ifstream(group / "cpu.cfs_quota_us") >> quota;
  std::ifstream(group / "cpu.cfs_period_us") >> period;
  return quota > 0 && period > 0 ? quota / period : no_limit;
}

}  // namespace

double cpu_quota(const fs::path& root) {
  double least = no_limit;
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string number, controllers, name;
       std::getline(groups, number, ':') && std::getline(groups, controllers, ':') && std::getline(groups, name);) {
    if (!controllers.empty() && (',' + controllers + ',').find(",cpu,") == std::string::npos) continue;
    fs::path group = root / "sys/fs/cgroup" / controllers;
    for (const fs::path& step : fs::path(name)) least = std::min(least, quota_of(group /= step.relative_path()));
  }
  return least;
}

}  // namespace warpstack
