#pragma once

#include "trace/kernel.hpp"

namespace warpstack::tune {

/// Gives synthetic code the control bits that a compiler would, without moving any instruction. So a rule is fitted to
/// the dependences that recorded programs have, and not to the scoreboard that stands in for them in imported traces.
trace::Code with_control_bits(trace::Code code);

}  // namespace warpstack::tune
