#include "base/process.hpp"

#include <fcntl.h>
#include <sched.h>
#include <spawn.h>
#include <sys/wait.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <sstream>
#include <system_error>

#include "base/cpu_quota.hpp"

namespace warpstack {
namespace {

std::vector<std::string> variables_for(const ProcessPlan& plan) {
  std::vector<std::string> variables = plan.variables;
  for (char** entry = environ; plan.inherits_variables && *entry != nullptr; ++entry) {
    const std::string_view ours = *entry;
    const auto replaces = [&](const std::string& given) {
      return given.starts_with(ours.substr(0, ours.find('=') + 1));
    };
    if (std::ranges::none_of(plan.variables, replaces)) variables.emplace_back(ours);
  }
  return variables;
}

}  // namespace

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

std::optional<std::filesystem::path> find_executable(const std::string& name) {
  std::istringstream folders(name.find('/') == std::string::npos ? environment("PATH") : ".");
  for (std::string folder; std::getline(folders, folder, ':');) {
    const std::filesystem::path path = std::filesystem::path(folder) / name;
    std::error_code ignored;
    if (std::filesystem::is_regular_file(path, ignored) && ::access(path.c_str(), X_OK) == 0) {
      return std::filesystem::absolute(path);
    }
  }
  return std::nullopt;
}

std::filesystem::path own_program() { return std::filesystem::read_symlink("/proc/self/exe"); }

std::size_t usable_cores() {
  cpu_set_t allowed;
  double cores =
      std::min<double>(::sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1, cpu_quota("/"));
  for (const char* variable : {"SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE"}) {
    if (double given = 0; std::istringstream(environment(variable)) >> given) cores = std::min(cores, given);
  }
  return static_cast<std::size_t>(std::max(cores, 1.0));
}

std::vector<char*> c_strings(const std::vector<std::string>& strings) {
  std::vector<char*> pointers(strings.size() + 1);
  for (std::size_t n = 0; n < strings.size(); ++n) pointers[n] = const_cast<char*>(strings[n].c_str());
  return pointers;
}

StartedProcess start_process(const ProcessPlan& plan) {
  const std::vector<std::string> variables = variables_for(plan);
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  if (!plan.folder.empty()) ::posix_spawn_file_actions_addchdir_np(&actions, plan.folder.c_str());
  for (const auto& [from, to] :
       {std::pair{plan.input, STDIN_FILENO}, {plan.output, STDOUT_FILENO}, {plan.errors, STDERR_FILENO}}) {
    if (from == ProcessPlan::no_input) {
      ::posix_spawn_file_actions_addopen(&actions, to, "/dev/null", O_RDONLY, 0);
    } else if (from != to) {
      ::posix_spawn_file_actions_adddup2(&actions, from, to);
    }
  }
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  ::posix_spawnattr_setflags(&attributes, static_cast<short>((plan.blocked ? POSIX_SPAWN_SETSIGMASK : 0) |
                                                             (plan.leads_group ? POSIX_SPAWN_SETPGROUP : 0)));
  if (plan.blocked) ::posix_spawnattr_setsigmask(&attributes, &*plan.blocked);

  StartedProcess started;
  const int error = ::posix_spawnp(&started.id, plan.command.front().c_str(), &actions, &attributes,
                                   c_strings(plan.command).data(), c_strings(variables).data());
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&actions);
  if (error != 0) started.problem = std::generic_category().message(error);
  return started;
}

bool write_all(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) bytes.remove_prefix(static_cast<std::size_t>(written));
  }
  return true;
}

}  // namespace warpstack
