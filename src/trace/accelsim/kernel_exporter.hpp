#pragma once

#include <cstdint>

#include "base/output_file.hpp"
#include "trace/kernel_reader.hpp"

namespace warpstack::trace::accelsim {

/// Each writes the file of one kernel: version-5 text, or Accel-Sim 2.0's container of version-6 lines.
void write_traceg(const Kernel& kernel, std::uint64_t stream, KernelReader& reader, OutputFile& out);
void write_tracez(const Kernel& kernel, std::uint64_t stream, KernelReader& reader, OutputFile& out);

}  // namespace warpstack::trace::accelsim
