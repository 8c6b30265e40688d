#pragma once

#include <functional>
#include <string>

#include "base/text_sink.hpp"
#include "run/result.hpp"
#include "trace/trace.hpp"

namespace warpstack::interop {

/// Throws `InputError` if a run of the trace could not be exported. Returns a warning, or nothing.
std::string check_for_chakra(const trace::Trace& trace);

/// Writes a run as Chakra execution traces, the way that ASTRA-sim reads them: one for each of the GPUs that the result
/// stands for, and the groups as JSON. `write_rank` gets the bytes of each, by rank.
void write_chakra(const trace::Trace& trace, const run::Result& result,
                  const std::function<void(std::uint32_t rank, std::string_view bytes)>& write_rank,
                  const TextSink& groups);

}  // namespace warpstack::interop
