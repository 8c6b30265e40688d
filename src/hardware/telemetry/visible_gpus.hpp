#pragma once

#include <vector>

namespace warpstack::hardware {

/// The cards that a CUDA program may use here, in CUDA's order and by the numbers of `nvidia-smi`. NVML numbers cards
/// in its own way, and ignores `CUDA_VISIBLE_DEVICES`. Throws if there is none.
std::vector<unsigned> visible_gpus();

}  // namespace warpstack::hardware
