#pragma once

#include <sys/types.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace warpstack {

/// Empty if the variable is not set.
std::string environment(const char* name);

/// The program that a shell would run for `name`, as an absolute path.
std::optional<std::filesystem::path> find_executable(const std::string& name);

/// The file of this program, with links followed.
std::filesystem::path own_program();

/// The cores that this process may keep busy, by its affinity, its container's quota and Slurm's allocation.
std::size_t usable_cores();

/// Pointers to the strings and then a null, as `exec` takes them.
std::vector<char*> c_strings(const std::vector<std::string>& strings);

/// How a program starts. No shell is involved.
struct ProcessPlan {
  static constexpr int no_input = -1;

  /// A first word without a slash is looked for on the PATH.
  std::vector<std::string> command;
  /// `NAME=VALUE`, each in place of our own variable of that name.
  std::vector<std::string> variables;
  bool inherits_variables = true;
  /// Ours if it is empty.
  std::filesystem::path folder;
  /// The descriptors that become its standard streams.
  int input = STDIN_FILENO;
  int output = STDOUT_FILENO;
  int errors = STDERR_FILENO;
  /// The signals that it starts with blocked, if not those of the calling thread.
  std::optional<sigset_t> blocked;
  /// So that it can be ended with all that it starts.
  bool leads_group = false;
};

struct StartedProcess {
  pid_t id = 0;
  /// Why it could not start. Empty if it did.
  std::string problem;
};

StartedProcess start_process(const ProcessPlan& plan);

/// Runs a program with an empty environment and `input` as its standard input, which is a file that it may seek in.
/// Returns its standard output. Throws Failure with its first complaint if it fails.
std::string run_filter(const std::vector<std::string>& command, std::string_view input);

/// Writes all the bytes, or returns false with the cause in errno.
bool write_all(int descriptor, std::string_view bytes);

}  // namespace warpstack
