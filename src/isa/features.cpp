#include "isa/features.hpp"

namespace warpstack::isa {

std::optional<Feature> feature_for(const Opcode& opcode) {
  using enum OpClass;
  if (opcode.is(Trait::tensor_memory)) return Feature::tensor_memory;
  if (opcode.is(launch_control)) return Feature::launch_control;
  if (opcode.is(warpgroup_mma, warpgroup_arrive, warpgroup_wait)) return Feature::warpgroup_mma;
  if (opcode.is(tma_copy, tma_commit, tma_control)) return Feature::tma;
  if (opcode.is(cluster_barrier, remote_store)) return Feature::clusters;
  if (opcode.is(Op::OMMA)) return Feature::fp4_mma;
  return opcode.is(Op::QMMA) ? std::optional(Feature::fp8_mma) : std::nullopt;
}

std::string_view name_of(Feature feature) {
  constexpr std::array<std::string_view, 7> names{"TMA unit",
                                                  "clusters",
                                                  "warpgroup MMAs",
                                                  "FP8 MMAs of one warp",
                                                  "FP4 MMAs of one warp",
                                                  "tensor memory",
                                                  "cluster launch control"};
  return names.at(static_cast<std::size_t>(feature));
}

}  // namespace warpstack::isa
