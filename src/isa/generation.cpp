#include "isa/generation.hpp"

#include "base/lists.hpp"
#include "isa/generations/ampere.hpp"
#include "isa/generations/blackwell.hpp"

namespace warpstack::isa {

constexpr Generation hopper = hopper_table;

ControlBits Generation::control_of(Word word) const {
  const auto read = [&](BitField field) { return static_cast<std::uint8_t>(word.get(field)); };
  return {.stall = read(control.stall),
          .yield = read(control.keep_warp) == 0,
          .write_counter = read(control.write_counter),
          .read_counter = read(control.read_counter),
          .wait_mask = read(control.wait_mask),
          .reuse_mask = read(control.reuse_mask)};
}

Word Generation::with_control(Word word, const ControlBits& bits) const {
  return word.with(control.stall, bits.stall)
      .with(control.keep_warp, bits.yield ? 0 : 1)
      .with(control.write_counter, bits.write_counter)
      .with(control.read_counter, bits.read_counter)
      .with(control.wait_mask, bits.wait_mask)
      .with(control.reuse_mask, bits.reuse_mask);
}

const DistanceField* Generation::distance_in(const Opcode& opcode) const {
  for (const RelativeOpcode& form : relative_opcodes) {
    if (opcode.is(form.op) && (!form.modifier || opcode.has(*form.modifier))) return &form.distance;
  }
  return nullptr;
}

std::span<const Generation* const> generations() {
  static constexpr Generation sm_80 = ampere_table();
  static constexpr Generation sm_86 = for_graphics(sm_80, 86, "SM86", "86", 16);
  static constexpr Generation sm_89 = for_graphics(sm_80, 89, "SM89", "89", 24);
  static constexpr Generation sm_100 = blackwell_table();
  static constexpr Generation sm_120 = for_graphics(sm_100, 120, "SM120a", "120a", 24);
  static constexpr std::array all{&sm_80, &sm_86, &sm_89, &hopper, &sm_100, &sm_120};
  return all;
}

std::string generation_names() {
  return joined(generations(), ", ", [](const Generation* one) { return fmt::format("sm_{}", one->architecture); });
}

const Generation* find_generation(std::uint32_t architecture) {
  const Generation& nearest = nearest_generation(architecture);
  return nearest.architecture == architecture ? &nearest : nullptr;
}

const Generation& nearest_generation(std::uint32_t architecture) {
  // A trace that does not say runs on the default machine.
  if (architecture == 0) return hopper;
  const Generation* nearest = generations().front();
  for (const Generation* one : generations()) nearest = one->architecture <= architecture ? one : nearest;
  return *nearest;
}

}  // namespace warpstack::isa
