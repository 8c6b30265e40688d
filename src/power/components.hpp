#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace warpstack::power {

// X(name, description). A board's power is the sum of these.
#define WARPSTACK_COMPONENTS(X)                                                                    \
  X(constant, "The board with a context and no work: idle SMs, HBM's refresh and the regulators.") \
  X(leakage, "The extra leakage of a chip that work has warmed.")                                  \
  X(occupied_sms, "What an SM draws for holding a CTA, even one that waits.")                      \
  X(launch, "Starting kernels, CTAs and warps.")                                                   \
  X(issue, "Fetching, decoding and scheduling instructions.")                                      \
  X(registers, "The register files.")                                                              \
  X(integer, "Integer, logic and move instructions.")                                              \
  X(fp16, "FP16 outside the tensor cores.")                                                        \
  X(fp32, "FP32 arithmetic.")                                                                      \
  X(fp64, "FP64 outside the tensor cores.")                                                        \
  X(sfu, "Special functions and slow conversions.")                                                \
  X(tensor, "The tensor cores.")                                                                   \
  X(shared, "Shared memory and shuffles.")                                                         \
  X(l1, "The load/store units and L1.")                                                            \
  X(tma, "The tensor memory accelerators.")                                                        \
  X(interconnect, "The crossbar, and the link between the partitions of L2.")                      \
  X(l2, "The L2 cache.")                                                                           \
  X(hbm, "HBM with its controllers.")                                                              \
  X(links, "The links to other GPUs, with their ports in the switch and the network.")             \
  X(hbf, "High-Bandwidth Flash, by the energies of its profile.")

#define WARPSTACK_ENUMERATOR(name, ...) name,
enum class Component : std::uint8_t { WARPSTACK_COMPONENTS(WARPSTACK_ENUMERATOR) };
#undef WARPSTACK_ENUMERATOR

struct ComponentDeclaration {
  Component key;
  std::string_view name;
  /// Its name in results.
  std::string_view field;
  std::string_view description;
};

#define WARPSTACK_COMPONENT(name, description) ComponentDeclaration{Component::name, #name, #name "_w", description},
inline constexpr std::array all_components{WARPSTACK_COMPONENTS(WARPSTACK_COMPONENT)};
#undef WARPSTACK_COMPONENT

/// The memories and links have supplies of their own, which do not follow the chip's clock.
constexpr bool is_on_chip(Component component) { return component < Component::hbm; }

}  // namespace warpstack::power
