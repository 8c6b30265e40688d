#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/error.hpp"

namespace warpstack::executor {

enum class FaultKind : std::uint8_t { address, alignment, instruction, trap, assertion, deadlock, missing_data };

/// What an instruction throws. Its warp adds where that happened, and makes a KernelFault of it.
struct LaneFault : std::exception {
  template <class... Args>
  LaneFault(FaultKind of_kind, int in_lane, fmt::format_string<Args...> what, Args&&... args)
      : kind(of_kind), lane(in_lane), cause(fmt::format(what, std::forward<Args>(args)...)) {}

  FaultKind kind;
  int lane;
  std::string cause;
};

/// A kernel has done what it must not. The message names the kernel, the thread, the instruction and its source line.
class KernelFault : public InputError {
 public:
  KernelFault(FaultKind kind, const std::string& message) : InputError("{}", message), kind_(kind) {}

  [[nodiscard]] FaultKind kind() const { return kind_; }

 private:
  FaultKind kind_;
};

}  // namespace warpstack::executor
