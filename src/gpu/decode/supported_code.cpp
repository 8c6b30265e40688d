#include "gpu/decode/supported_code.hpp"

#include "base/error.hpp"
#include "isa/features.hpp"
#include "trace/malformed.hpp"

namespace warpstack::gpu {

void check_supported(const trace::Code& code, const Settings& settings) {
  for (const isa::Instruction& instruction : code.instructions) {
    const isa::Opcode& opcode = instruction.opcode;
    // An imported instruction that only lacks its operands has a known name, and a warning of its own.
    if (opcode.is(isa::OpClass::unknown) && isa::Opcode(opcode.text()).is(isa::OpClass::unknown) &&
        !settings.sm.runs_unknown_opcodes) {
      throw InputError(
          "the trace has the opcode {}, which the model does not know; --set sm.runs_unknown_opcodes=true "
          "times it as an integer instruction",
          trace::printable(opcode.mnemonic()));
    }
    const std::optional<isa::Feature> needed = isa::feature_for(opcode);
    if (!needed || isa::has_feature(settings.architecture, *needed)) continue;
    throw InputError(
        "the trace has the instruction {}, and {} (sm_{}) has no {}; choose a machine of the code's "
        "generation with --gpu",
        opcode.mnemonic(), settings.name, settings.architecture, isa::name_of(*needed));
  }
}

}  // namespace warpstack::gpu
