#include "run/coverage.hpp"

#include <fmt/core.h>

#include "base/text_table.hpp"

namespace warpstack::run {

std::string describe_gaps(const trace::Trace& trace) {
  if (!trace.finished()) return "the recording did not finish";
  const trace::Kernel* first = nullptr;
  std::uint64_t partial = 0;
  for (const trace::Command& command : trace.commands()) {
    const auto* kernel = std::get_if<trace::Kernel>(&command.action);
    if (kernel != nullptr && lacks_ctas(*kernel) && partial++ == 0) first = kernel;
  }
  if (first == nullptr) return "";
  return fmt::format("kernel {} {}{}", first->id, first->traced_ctas == 0 ? "was not traced" : "lacks CTAs",
                     partial > 1 ? fmt::format(", like {} more", with_commas(partial - 1)) : "");
}

}  // namespace warpstack::run
