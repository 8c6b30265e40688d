#include "trace/warnings.hpp"

#include <fmt/core.h>

#include "trace/malformed.hpp"

namespace warpstack::trace {
namespace {

constexpr std::string_view cut_short = "the recording did not finish";

std::vector<const Kernel*> kernels_where(std::span<const Command> commands, auto holds) {
  std::vector<const Kernel*> found;
  for (const Command& command : commands) {
    const auto* kernel = std::get_if<Kernel>(&command.action);
    if (kernel != nullptr && holds(*kernel)) found.push_back(kernel);
  }
  return found;
}

std::string first_and_others(std::span<const Kernel* const> kernels) {
  return fmt::format("{}: kernel {}{}", printable(kernels[0]->origin), kernels[0]->id,
                     kernels.size() == 1 ? "" : fmt::format(" and {} more", kernels.size() - 1));
}

}  // namespace

std::string unfinished_warning(std::uint64_t commands) {
  return fmt::format("{}; its first {} commands are whole", cut_short, commands);
}

bool is_unfinished_warning(std::string_view warning) { return warning.starts_with(cut_short); }

std::vector<std::string> warnings_about(std::span<const Command> commands) {
  std::vector<std::string> warnings;
  const auto partial = kernels_where(commands, [](const Kernel& kernel) { return kernel.lacks_ctas(); });
  if (!partial.empty()) {
    const Kernel* kernel = partial[0];
    warnings.push_back(fmt::format(
        "{}: the trace holds only {} of the {} CTAs of kernel {}{}", printable(kernel->origin), kernel->traced_ctas,
        kernel->grid.volume(), kernel->id,
        partial.size() == 1 ? "" : fmt::format(", and lacks CTAs in {} more of its kernels", partial.size() - 1)));
  }
  const auto persisting =
      kernels_where(commands, [](const Kernel& kernel) { return kernel.access_policy.has_value(); });
  if (!persisting.empty()) {
    warnings.push_back(fmt::format("{} asked for lines to persist in L2, but the model treats all lines alike",
                                   first_and_others(persisting)));
  }
  return warnings;
}

}  // namespace warpstack::trace
