#pragma once

#include <chrono>
#include <cstddef>
#include <vector>

#include "trace/kernel.hpp"

namespace warpstack::tracer {

/// Collects reads and writes of what may be flags, in any order, and works out which writes each read saw.
///
/// A write's time is taken before it and a read's after it. So a read is said to wait for every write that it can have
/// seen, and never for one that depended on it.
class FlagLog {
 public:
  struct Access {
    Address address = 0;
    std::chrono::nanoseconds time{};
    trace::StepPlace place;
    bool is_write = false;
  };

  void add(const Access& access) { accesses_.push_back(access); }
  void add_all(const FlagLog& other);
  [[nodiscard]] std::size_t size() const { return accesses_.size(); }
  /// The addresses at which a read followed another warp's write. If the log `lacks_reads`, all that were written.
  /// Empties the log.
  std::vector<trace::Flag> take_flags(bool shared, bool lacks_reads = false);

 private:
  std::vector<Access> accesses_;
};

}  // namespace warpstack::tracer
