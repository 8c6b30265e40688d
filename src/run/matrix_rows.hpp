#pragma once

#include "gpu/tier/flash_tier.hpp"
#include "trace/trace.hpp"

namespace warpstack::run {

/// Fills in `options.layouts.row_bytes`, if the layout needs them. A trace holds no shapes, but a CTA starts by reading
/// a piece of several rows of a matrix, and those pieces lie whole rows apart. Data that CTAs read in one piece is no
/// matrix.
void find_matrix_rows(const trace::Trace& trace, gpu::FlashOptions& options);

}  // namespace warpstack::run
