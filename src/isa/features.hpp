#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "isa/opcode.hpp"

namespace warpstack::isa {

/// Hardware that only some generations have.
enum class Feature : std::uint8_t { tma, clusters, warpgroup_mma, fp8_mma, fp4_mma, tensor_memory, launch_control };

constexpr bool has_feature(std::uint32_t architecture, Feature feature) {
  const std::uint32_t major = architecture / 10;
  switch (feature) {
    case Feature::tma:
    case Feature::clusters:
      return major >= 9;
    case Feature::warpgroup_mma:
      return major == 9;
    case Feature::fp8_mma:
      return architecture == 89 || major == 12;
    case Feature::fp4_mma:
      return major == 12;
    case Feature::tensor_memory:
      return major == 10 || major == 11;
    case Feature::launch_control:
      return major >= 10;
  }
  return false;
}

/// What an instruction needs beyond what all generations have.
std::optional<Feature> feature_for(const Opcode& opcode);
/// For messages.
std::string_view name_of(Feature feature);

}  // namespace warpstack::isa
