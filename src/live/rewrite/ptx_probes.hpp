#pragma once

#include <string>
#include <string_view>

#include "live/ranges.hpp"

/// Probes for kernels whose machine code cannot be rewritten. They call the same functions as the others, compiled to
/// PTX. They are slower, and a TMA load waits for its pages where it is issued.
namespace warpstack::live {

struct PtxWithProbes {
  std::string text;
  /// The instructions that got a probe.
  std::uint32_t covered = 0;
};

/// `world` is the address of the `World`, and accesses to `paged` fetch their pages. Other kernels are left out. Throws
/// InputError with the reason if the kernel cannot be covered.
PtxWithProbes add_ptx_probes(std::string_view source, std::string_view kernel, Address world,
                             const Constants& constants, Span paged);

/// A module with the kernel of device/transfer.cu.
std::string transfer_ptx(const Constants& constants);

}  // namespace warpstack::live
