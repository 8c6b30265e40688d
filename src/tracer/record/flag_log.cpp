#include "tracer/record/flag_log.hpp"

#include <algorithm>
#include <span>
#include <tuple>

namespace warpstack::tracer {
namespace {

/// `accesses` are to one address, in order.
trace::Flag flag_from(std::span<const FlagLog::Access> accesses, bool shared) {
  trace::Flag flag{.address = accesses.front().address, .shared = shared};
  for (const FlagLog::Access& access : accesses) {
    if (access.is_write) {
      flag.writes.push_back(access.place);
      continue;
    }
    // An atomic that polls also writes, and waited only for what came before that.
    const auto own = std::find_if(flag.writes.rbegin(), flag.writes.rend(), [&](const trace::StepPlace& write) {
      return write.cta == access.place.cta && write.warp == access.place.warp;
    });
    const bool is_atomic = own != flag.writes.rend() && own->step == access.place.step;
    const bool follows_itself = !is_atomic && own == flag.writes.rbegin();
    const auto seen = static_cast<std::uint64_t>(is_atomic ? flag.writes.rend() - own - 1 : std::ssize(flag.writes));
    if (seen > 0 && !(follows_itself && seen == 1)) flag.waits.push_back({access.place, seen});
  }
  return flag;
}

}  // namespace

void FlagLog::add_all(const FlagLog& other) {
  accesses_.insert(accesses_.end(), other.accesses_.begin(), other.accesses_.end());
}

std::vector<trace::Flag> FlagLog::take_flags(bool shared, bool lacks_reads) {
  const auto key = [](const Access& a) {
    return std::tuple(a.address, a.time, !a.is_write, a.place.cta, a.place.warp, a.place.step);
  };
  std::ranges::sort(accesses_, [&](const Access& a, const Access& b) { return key(a) < key(b); });

  std::vector<trace::Flag> flags;
  for (auto first = accesses_.begin(), end = first; first != accesses_.end(); first = end) {
    end = std::find_if(first, accesses_.end(), [&](const Access& other) { return other.address != first->address; });
    trace::Flag flag = flag_from({first, end}, shared);
    if (lacks_reads ? !flag.writes.empty() : !flag.waits.empty()) flags.push_back(std::move(flag));
  }
  accesses_.clear();
  return flags;
}

}  // namespace warpstack::tracer
