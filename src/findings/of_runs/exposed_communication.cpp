// Collectives beside which no kernel runs. In the replay there are none.

#include "findings/kinds.hpp"

namespace warpstack::findings {

std::optional<Diagnosis> exposed_communication(const Run& run) {
  const run::Communication& all = run.result.communication;
  if (all.exposed <= Time{}) return std::nullopt;
  const auto worst = std::ranges::max_element(all.collectives, {}, &run::CollectiveResult::exposed);
  const auto& call = std::get<trace::Collective>(run.trace.commands()[worst->command].action);
  const auto leave_out = [](trace::Command& command) {
    if (std::holds_alternative<trace::Collective>(command.action)) command.action = trace::Copy{.takes_no_time = true};
  };
  const bool mostly_waits = 2 * all.waited > all.duration;
  return Diagnosis{
      .title = "Exposed communication",
      .evidence = fmt::format(
          "No kernel runs for {} of the {} that it spends in {}, and {} of their time is a wait for other ranks. "
          "The worst is one {} of {}.",
          time_text(all.exposed), time_text(all.duration), counted(all.collectives.size(), "collective"),
          percent(std::min(share_of(all.waited, all.duration), 1.0)), name_of(call.kind),
          size_text(static_cast<double>(bytes_of(call)))),
      .advice = mostly_waits
                    ? "Give the ranks equal work."
                    : "Run collectives in a stream beside independent kernels, or make fewer and larger calls.",
      .saving = share_of(all.exposed, run.result.total.duration),
      .remedy = {.command = leave_out},
      .worst = kernel_after(run, worst->command)};
}

}  // namespace warpstack::findings
