// A libFuzzer entry for the PTX parser and pass. scripts/fuzz runs it.

#include <cstdint>
#include <cstdlib>

#include "base/error.hpp"
#include "ptx/pass.hpp"

using namespace warpstack;

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  ptx::Module module;
  ptx::Rewritten result;
  try {
    module = ptx::parse({reinterpret_cast<const char*>(data), size}, "input", ptx::Kept::all);
    result = ptx::rewrite(module);
  } catch (const InputError&) {
    return 0;
  }
  // What was accepted is accounted for in full, and its output can be read again.
  std::uint64_t unaccounted = 0;
  for (const ptx::Function& function : module.functions) {
    for (const ptx::Instruction& instruction : function.instructions)
      unaccounted += instruction.brackets.empty() ? 0 : 1;
  }
  for (const auto& entry : result.manifest.functions)
    unaccounted -= entry.rewritten + entry.other_spaces + entry.unsupported.size();
  const std::size_t functions = module.functions.size() + (result.manifest.rewritten() > 0 ? 1 : 0);
  try {
    if (unaccounted != 0 || ptx::parse(result.text, "output").functions.size() != functions) std::abort();
  } catch (const InputError& error) {
    // The pass adds a block.
    if (std::string_view(error.what()).find("nested") == std::string_view::npos) throw;
  }
  return 0;
}
