#include "trace/warnings.hpp"

#include <fmt/core.h>

#include "trace/malformed.hpp"

namespace warpstack::trace {
namespace {

constexpr std::string_view cut_short = "the recording did not finish";

/// The first kernel for which something holds, and how many others there are.
struct Affected {
  template <class Holds>
  Affected(std::span<const Command> commands, Holds holds) {
    for (const Command& command : commands) {
      const auto* kernel = std::get_if<Kernel>(&command.action);
      if (kernel == nullptr || !holds(*kernel)) continue;
      if (first == nullptr) {
        first = kernel;
      } else {
        ++others;
      }
    }
  }

  [[nodiscard]] std::string text() const {
    return fmt::format("{}: kernel {}{}", printable(first->origin), first->id,
                       others == 0 ? "" : fmt::format(" and {} more", others));
  }

  const Kernel* first = nullptr;
  std::uint64_t others = 0;
};

}  // namespace

std::string unfinished_warning(std::uint64_t commands) {
  return fmt::format("{}; its first {} commands are whole", cut_short, commands);
}

bool is_unfinished_warning(std::string_view warning) { return warning.starts_with(cut_short); }

std::vector<std::string> warnings_about(std::span<const Command> commands) {
  std::vector<std::string> warnings;
  const Affected partial(
      commands, [](const Kernel& kernel) { return !kernel.is_repeat && kernel.traced_ctas < kernel.grid.volume(); });
  if (const Kernel* kernel = partial.first) {
    warnings.push_back(fmt::format(
        "{}: the trace holds only {} of the {} CTAs of kernel {}{}", printable(kernel->origin), kernel->traced_ctas,
        kernel->grid.volume(), kernel->id,
        partial.others == 0 ? "" : fmt::format(", and lacks CTAs in {} more of its kernels", partial.others)));
  }
  const Affected confined(commands, [](const Kernel& kernel) { return kernel.context_sms.has_value(); });
  if (confined.first != nullptr) {
    warnings.push_back(fmt::format("{} ran in a context of {} SMs, but the model uses all SMs of its machine",
                                   confined.text(), confined.first->context_sms.value_or(0)));
  }
  const Affected persisting(commands, [](const Kernel& kernel) { return kernel.access_policy.has_value(); });
  if (persisting.first != nullptr) {
    warnings.push_back(
        fmt::format("{} asked for lines to persist in L2, but the model treats all lines alike", persisting.text()));
  }
  return warnings;
}

}  // namespace warpstack::trace
