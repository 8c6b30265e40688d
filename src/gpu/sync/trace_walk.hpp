#pragma once

#include <bit>
#include <vector>

#include "isa/polls.hpp"
#include "trace/kernel_reader.hpp"

namespace warpstack::gpu {

inline bool reads_latest_data(const isa::Opcode& opcode) {
  return opcode.is(isa::OpClass::load) && isa::is_poll(opcode) && !opcode.is(isa::MemorySpace::shared);
}

/// What the active lanes of one instruction touch.
struct Touched {
  std::vector<Address> addresses;
  int bytes = 0;
  trace::LaneMask lanes = 0;
};

/// Calls `visit(place, instruction, touched)` for each step of each warp.
void walk(const trace::Kernel& kernel, trace::KernelReader& reader, auto visit) {
  std::vector<trace::WarpCursor> warps(kernel.warps_per_cta());
  trace::LaneAddresses lanes;
  Touched touched;
  for (trace::StepPlace place; place.cta < kernel.traced_ctas; ++place.cta) {
    reader.open_cta(place.cta, warps);
    for (place.warp = 0; place.warp < warps.size(); ++place.warp) {
      trace::WarpCursor& warp = warps[place.warp];
      for (place.step = 0; !warp.done(); ++place.step, warp.advance()) {
        const auto [position, mask] = warp.step();
        const isa::Instruction& instruction = reader.code().instructions[position];
        touched.addresses.clear();
        touched.lanes = mask;
        if (instruction.has_addresses && mask != 0) {
          warp.read_addresses(lanes);
          for (int lane = 0; lane < std::popcount(mask); ++lane) touched.addresses.push_back(lanes[lane]);
          touched.bytes = instruction.opcode.access_bytes();
        }
        visit(place, position, touched);
      }
    }
  }
}

}  // namespace warpstack::gpu
