#pragma once

#include <span>

#include "gpu/config/settings.hpp"
#include "gpu/decode/operation.hpp"
#include "isa/generation.hpp"
#include "trace/kernel.hpp"

namespace warpstack::gpu {

/// The compiler chose its stall counts for the latencies of the real card. This gives the operations the counts that it
/// would choose for this machine's, with the instructions in the same order.
void adapt_stall_counts(const trace::Code& code, const isa::Generation& generation, const Settings& settings,
                        std::span<Operation> operations);

}  // namespace warpstack::gpu
