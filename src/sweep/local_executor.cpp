#include <sys/wait.h>

#include <cerrno>
#include <csignal>

#include "base/error.hpp"
#include "base/process.hpp"
#include "sweep/executors.hpp"

namespace warpstack::sweep {

void run_locally(const std::filesystem::path& program, const std::vector<RunFolder>& runs, int at_once,
                 const Ended& ended) {
  // Whoever started us may have it ignored, and then no child could be waited for.
  static_cast<void>(std::signal(SIGCHLD, SIG_DFL));
  std::size_t started = 0;
  for (std::size_t over = 0; over < runs.size(); ended(++over)) {
    for (; started < runs.size() && started - over < static_cast<std::size_t>(at_once); ++started) {
      const std::string problem = start_process({{program, "sweep", "--work", runs[started].path()}}).problem;
      if (!problem.empty()) throw Failure("cannot run {}: {}", program.string(), problem);
    }
    while (::wait(nullptr) < 0 && errno == EINTR) continue;
  }
}

}  // namespace warpstack::sweep
