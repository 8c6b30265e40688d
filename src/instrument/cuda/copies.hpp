#pragma once

#include <cstdint>

#include "instrument/copy_shape.hpp"
#include "instrument/cuda/driver.hpp"

/// The driver's many ways to copy, as the trace's one. A copy that involves no device address is left out.
namespace warpstack::instrument {

Copies describe_copy(const Driver& driver, Address destination, Address source, std::uint64_t bytes);
Copies describe_copy(const Driver& driver, const CUDA_MEMCPY2D& copy);
Copies describe_copy(const Driver& driver, const CUDA_MEMCPY3D& copy);
Copies describe_copy(const Driver& driver, const CUDA_MEMCPY3D_PEER& copy);
Copies describe_copy(const Driver& driver, const CUDA_MEMCPY3D_BATCH_OP& copy);

Copies describe_fill(Address destination, std::uint64_t row_bytes, std::uint64_t rows = 1, std::uint64_t pitch = 0);

}  // namespace warpstack::instrument
