#include "live/request_log.hpp"

#include <unistd.h>

#include <algorithm>

#include "base/error.hpp"
#include "flash/replay/request_trace.hpp"

namespace warpstack::live {
namespace {

constexpr std::string_view prefix = "requests-";

}  // namespace

std::vector<std::filesystem::path> RequestLog::all_in(const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> logs;
  for (const std::filesystem::directory_entry& entry : std::filesystem::directory_iterator(folder)) {
    if (entry.path().filename().string().starts_with(prefix)) logs.push_back(entry.path());
  }
  std::sort(logs.begin(), logs.end(), [](const auto& a, const auto& b) { return file_size(a) > file_size(b); });
  return logs;
}

void RequestLog::add(flash::Request request) {
  if (!file_.is_open()) file_.open(folder_ / fmt::format("{}{}", prefix, ::getpid()));
  // Warps do not post in the order in which they arrive, and a trace may not go back in time.
  request.arrival = latest_ = std::max(latest_, request.arrival);
  file_ << to_trace_line(request);
  if (!file_) flush();
}

void RequestLog::flush() {
  if (file_.is_open()) file_.flush();
  if (!file_) throw Failure("cannot write the requests to {}", folder_.string());
}

}  // namespace warpstack::live
