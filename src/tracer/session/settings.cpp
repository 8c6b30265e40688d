#include "tracer/session/settings.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <chrono>

#include <fmt/format.h>

#include "base/characters.hpp"
#include "base/process.hpp"

namespace warpstack::tracer {

std::vector<std::string> lines_of(std::string_view text) {
  const std::vector<std::string_view> lines = split(text, "\n");
  return {lines.begin(), lines.end()};
}

std::filesystem::path TraceRequest::part_of_this_process() const {
  return folder / fmt::format("{:020}-{}.wst", std::chrono::steady_clock::now().time_since_epoch().count(), ::getpid());
}

std::vector<std::string> TraceRequest::to_environment() const {
  return {"WARPSTACK_TRACE_FOLDER=" + folder.string(),
          fmt::format("WARPSTACK_TRACE_KERNELS={}", fmt::join(selection.kernels, "\n")),
          fmt::format("WARPSTACK_TRACE_RANGES={}", fmt::join(selection.ranges, "\n")),
          fmt::format("WARPSTACK_TRACE_PROFILER_RANGE={:d}", selection.profiler_range),
          fmt::format("WARPSTACK_TRACE_SAMPLE={:d}", selection.sample)};
}

std::optional<TraceRequest> TraceRequest::from_environment() {
  const TraceRequest request{environment("WARPSTACK_TRACE_FOLDER"),
                             {.kernels = lines_of(environment("WARPSTACK_TRACE_KERNELS")),
                              .ranges = lines_of(environment("WARPSTACK_TRACE_RANGES")),
                              .profiler_range = environment("WARPSTACK_TRACE_PROFILER_RANGE") == "1",
                              .sample = environment("WARPSTACK_TRACE_SAMPLE") == "1"}};
  return request.folder.empty() ? std::nullopt : std::optional(request);
}

}  // namespace warpstack::tracer
