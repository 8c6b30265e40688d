#pragma once

#include <string>

#include "instrument/cuda/driver.hpp"
#include "isa/cubin.hpp"

namespace warpstack::live {

/// Has the driver compile PTX for the current GPU. Throws Failure with its complaint.
isa::Cubin compile_ptx(const instrument::Driver& driver, std::string ptx, std::uint32_t most_registers);

}  // namespace warpstack::live
