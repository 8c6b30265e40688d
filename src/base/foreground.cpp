#include "base/foreground.hpp"

#include <sys/wait.h>

#include <csignal>

#include "base/error.hpp"

namespace warpstack {
namespace {

/// Holds back the child's end and the signals that end a program, so that one loop can wait for either.
class HeldSignals {
 public:
  HeldSignals() {
    sigemptyset(&held_);
    sigaddset(&held_, SIGCHLD);
    for (const int signal : {SIGINT, SIGQUIT, SIGTERM, SIGHUP}) {
      struct sigaction action {};
      ::sigaction(signal, nullptr, &action);
      if (action.sa_handler != SIG_IGN) sigaddset(&held_, signal);  // As under nohup.
    }
    static_cast<void>(std::signal(SIGCHLD, SIG_DFL));
    ::sigprocmask(SIG_BLOCK, &held_, &before_);
  }
  HeldSignals(const HeldSignals&) = delete;
  HeldSignals& operator=(const HeldSignals&) = delete;
  ~HeldSignals() { ::sigprocmask(SIG_SETMASK, &before_, nullptr); }

  [[nodiscard]] const sigset_t& mask_before() const { return before_; }
  [[nodiscard]] siginfo_t next() const {
    siginfo_t signal{};
    while (::sigwaitinfo(&held_, &signal) < 0) continue;
    return signal;
  }
  /// Returns whether one that would end us has come since.
  [[nodiscard]] bool drop_pending() const {
    bool ending = false;
    const timespec no_wait{};
    for (int signal = 0; (signal = ::sigtimedwait(&held_, nullptr, &no_wait)) > 0;) ending |= signal != SIGCHLD;
    return ending;
  }

 private:
  sigset_t held_{};
  sigset_t before_{};
};

}  // namespace

int ForegroundEnd::status_unless_interrupted() const {
  if (interrupted) throw Failure("interrupted");
  return status;
}

ForegroundEnd run_in_foreground(ProcessPlan plan) {
  const HeldSignals signals;
  plan.blocked = signals.mask_before();
  const auto [child, problem] = start_process(plan);
  if (!problem.empty()) throw InputError("cannot run {}: {}", plan.command.front(), problem);

  int status = 0;
  bool interrupted = false;
  while (::waitpid(child, &status, WNOHANG) == 0) {
    const siginfo_t signal = signals.next();
    if (signal.si_signo == SIGCHLD) continue;
    interrupted = true;
    // A terminal signals the whole group itself.
    if (signal.si_code != SI_KERNEL) ::kill(child, signal.si_signo);
  }
  interrupted |= signals.drop_pending();
  return {shell_status(status), interrupted};
}

}  // namespace warpstack
