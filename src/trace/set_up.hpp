#pragma once

#include <span>

#include "trace/kernel.hpp"

namespace warpstack::trace {

/// Finds the copies with which a program loads its input and fetches its output: those between host and GPU in the
/// default stream, before the first kernel or collective, or after the last. They are no part of a run's time.
class SetUp {
 public:
  explicit SetUp(std::span<const Command> commands) : commands_(commands), first_kernel_(commands.size()) {
    for (std::size_t position = 0; position < commands.size(); ++position) {
      const auto& action = commands[position].action;
      if (!std::holds_alternative<Kernel>(action) && !std::holds_alternative<Collective>(action)) continue;
      first_kernel_ = std::min(first_kernel_, position);
      last_kernel_ = position;
    }
  }

  [[nodiscard]] bool includes(std::size_t position) const {
    const auto* copy = std::get_if<Copy>(&commands_[position].action);
    if (copy == nullptr || commands_[position].stream != 0) return false;
    return copy->kind == Copy::Kind::host_to_device
               ? position < first_kernel_
               : copy->kind == Copy::Kind::device_to_host && position > last_kernel_;
  }

 private:
  std::span<const Command> commands_;
  std::size_t first_kernel_;
  std::size_t last_kernel_ = 0;
};

}  // namespace warpstack::trace
