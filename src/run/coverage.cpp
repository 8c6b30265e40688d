#include "run/coverage.hpp"

#include <fmt/core.h>

#include "base/text_table.hpp"
#include "trace/launches.hpp"

namespace warpstack::run {

std::string describe_gaps(const trace::Trace& trace) {
  if (!trace.finished()) return "the recording did not finish";
  std::vector<const trace::Kernel*> partial;
  for (const auto& [command, kernel] : trace::launches_in(trace)) {
    // Another launch stands for a repeat.
    if (kernel.lacks_ctas()) partial.push_back(&kernel);
  }
  if (partial.empty()) return "";
  return fmt::format("kernel {} {}{}", partial[0]->id, partial[0]->traced_ctas == 0 ? "was not traced" : "lacks CTAs",
                     partial.size() > 1 ? fmt::format(", like {} more", with_commas(partial.size() - 1)) : "");
}

}  // namespace warpstack::run
