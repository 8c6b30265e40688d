#include "power/design.hpp"

#include <algorithm>

#include "isa/features.hpp"

namespace warpstack::power {
GivenValues design_values(const gpu::Settings& machine) {
  GivenValues values;
  const auto give = [&](const std::string& name, double value) {
    values["design." + name] = {.value = value, .place = machine.name, .origin = "assumed: as in " + machine.name};
  };
  give("sms", machine.sms());
  give("sub_cores", machine.sm.sub_cores);
  const bool has_tensor_memory = isa::has_feature(machine.architecture, isa::Feature::tensor_memory);
  const int widest_rate = has_tensor_memory ? machine.tensor_memory.mma_rate : machine.tensor.warpgroup_rate;
  give("tensor_rate", machine.sm.sub_cores * std::max(widest_rate, machine.tensor.mma_rate));
  give("registers", machine.sm.registers);
  give("l1_size", machine.l1.size);
  give("l2_size", machine.l2.slices * machine.l2.slice_size);
  give("l2_slices", machine.l2.slices);
  give("l2_clock", machine.l2.clock);
  give("memory_bus", machine.dram.channels * machine.dram.pseudo_channels * machine.dram.bus_width);
  give("memory_clock", machine.dram.clock);
  return values;
}

Design design_of(const gpu::Settings& machine) { return {Section(design_values(machine)).section("design")}; }

}  // namespace warpstack::power
