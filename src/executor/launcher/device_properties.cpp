#include "executor/launcher/device_properties.hpp"

#include <nlohmann/json.hpp>

#include "base/error.hpp"

namespace warpstack::isa {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SmLimits, ctas, warps, sub_cores, registers, register_step, shared_bytes,
                                   reserved_shared_bytes, shared_step)
}  // namespace warpstack::isa

namespace warpstack::executor {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(DeviceProperties, name, architecture, cluster_groups, sm, l2_bytes, memory_bytes,
                                   memory_bus_bits, sm_megahertz, memory_megahertz)

std::string DeviceProperties::to_json() const { return nlohmann::json(*this).dump(); }

DeviceProperties DeviceProperties::from_json(std::string_view text) {
  try {
    return nlohmann::json::parse(text).get<DeviceProperties>();
  } catch (const nlohmann::json::exception& error) {
    throw InputError("the description of the GPU is not valid: {}", error.what());
  }
}

}  // namespace warpstack::executor
