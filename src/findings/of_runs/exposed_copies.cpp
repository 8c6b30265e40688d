// Copies and fills beside which no kernel runs. In the replay they take no time.

#include "findings/kinds.hpp"

namespace warpstack::findings {

std::optional<Diagnosis> exposed_copies(const Run& run) {
  const run::CopyTotals& copies = run.result.copies;
  if (copies.added <= Time{} || run.result.copy_times.empty()) return std::nullopt;
  const auto longest =
      std::ranges::max_element(run.result.copy_times, {}, [](const auto& copy) { return copy.second; });
  const auto copy_at_once = [](trace::Command& command) {
    if (auto* copy = std::get_if<trace::Copy>(&command.action)) copy->takes_no_time = true;
  };
  return Diagnosis{
      .title = "Exposed copies and fills",
      .evidence = fmt::format("No kernel runs for {} while copies and fills move {}, in {}.", time_text(copies.added),
                              size_text(static_cast<double>(copies.bytes)), counted(copies.copies, "call")),
      .advice =
          "Keep the data on the GPU, fold small copies and fills into kernels, or put them in a stream beside the "
          "kernels.",
      .saving = share_of(copies.added, run.result.total.duration),
      .remedy = {.command = copy_at_once},
      .worst = kernel_after(run, longest->first)};
}

}  // namespace warpstack::findings
