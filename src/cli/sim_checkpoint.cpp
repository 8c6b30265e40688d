#include "cli/simulation.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <csignal>

#include "run/digest.hpp"
#include "run/plugins/plugin.hpp"
#include "trace/malformed.hpp"

namespace warpstack::cli {
namespace {

std::atomic<int> stopping_signal = 0;

/// A signal that the user had ignored stays so.
void note_stopping_signals() {
  for (const int signal : {SIGINT, SIGTERM}) {
    if (std::signal(signal, [](int received) { stopping_signal = received; }) == SIG_IGN)
      static_cast<void>(std::signal(signal, SIG_IGN));
  }
}

std::string job_of(const Command& command, const Paths& inputs) {
  constexpr std::array changes_no_result{"--threads=", "--details=", "--all-kernels=", "--source-folder=",
                                         "--json=",    "--csv=",     "--checkpoint",   "--plugin="};
  std::string job = run::digest_of_files(inputs);
  for (const std::string& option : command.given_options()) {
    if (std::ranges::none_of(changes_no_result, [&](const char* start) { return option.starts_with(start); }))
      job += option + '\0';
  }
  return run::digest_of(job);
}

}  // namespace

std::unique_ptr<run::Checkpoint> open_checkpoint(const run::RunSpec& spec, const Command& command, Paths inputs) {
  using enum run::Checkpoint::Found;
  using Action = run::Checkpoint::Action;
  using Steady = std::chrono::steady_clock;
  const std::chrono::seconds interval(spec.checkpoint_every.value_or(run::RunSpec::default_checkpoint_seconds));
  const auto next_action = [interval, saved_at = Steady::now()]() mutable {
    if (stopping_signal != 0) return Action::stop;
    if (Steady::now() - saved_at < interval) return Action::go_on;
    saved_at = Steady::now();
    return Action::save;
  };
  for (const run::Plugin& plugin : run::loaded_plugins()) inputs.push_back(plugin.built.library);
  const run::Checkpoint::Identity identity{job_of(command, inputs), run::digest_of_files({"/proc/self/exe"})};
  auto checkpoint = std::make_unique<run::Checkpoint>(spec.checkpoint, identity, next_action);
  note_stopping_signals();
  const std::string name = trace::printable(spec.checkpoint);
  if (checkpoint->found() == state) print_message("note", "going on from " + name);
  if (checkpoint->found() == state_of_another_program)
    print_message("warning", name + " is from another build, whose model may differ, so the run starts again");
  return checkpoint;
}

void run_until_stopped(const run::RunSpec& spec, const std::function<void()>& work) {
  try {
    work();
  } catch (const run::Checkpoint::Stopped&) {
    print_message("note", "stopped; the same command goes on from " + trace::printable(spec.checkpoint));
    static_cast<void>(std::signal(stopping_signal, SIG_DFL));
    static_cast<void>(std::raise(stopping_signal));
    std::abort();
  }
}

}  // namespace warpstack::cli
