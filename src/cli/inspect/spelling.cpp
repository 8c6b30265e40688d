#include "cli/inspect/spelling.hpp"

#include <fmt/core.h>

#include <array>

namespace warpstack::cli {

std::string source_place(const trace::Code& code, const isa::Instruction& instruction) {
  if (instruction.source_line == 0) return {};
  const bool named = instruction.source_file < code.source_files.size();
  return fmt::format("{}:{}", named ? code.source_files[instruction.source_file] : "?", instruction.source_line);
}

std::string hexadecimal(std::uint64_t value) { return fmt::format("{:#x}", value); }

std::string_view kind_name(trace::Copy::Kind kind) {
  constexpr std::array names{"host_to_device", "device_to_host", "device_to_device", "fill"};
  return names.at(static_cast<std::size_t>(kind));
}

std::string_view kind_name(trace::Allocation::Kind kind) {
  constexpr std::array names{"allocate", "release", "tensor", "pinned", "managed", "peer"};
  return names.at(static_cast<std::size_t>(kind));
}

}  // namespace warpstack::cli
