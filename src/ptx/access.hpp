#pragma once

#include <cstdint>
#include <string>

#include "ptx/module.hpp"

namespace warpstack::ptx {

/// What an instruction that has an address does to global memory.
struct Access {
  enum class Coverage : std::uint8_t { rewritten, unsupported, other_space };

  // The bits of `kind`. A prefetch has none.
  static constexpr std::uint32_t reads = 1;
  static constexpr std::uint32_t writes = 2;
  static constexpr std::uint32_t is_async = 4;

  Coverage coverage = Coverage::unsupported;
  /// Why it is unsupported.
  std::string_view reason;
  const Bracket* address = nullptr;
  bool is_generic = false;
  /// A number or a 32-bit register.
  std::string bytes;
  std::uint32_t kind = 0;

  /// PTX that puts its generic address into a register.
  [[nodiscard]] std::string address_into(std::string_view to) const;
};

/// Whatever is not known to be safe is unsupported.
Access access_of(const Instruction& instruction);

}  // namespace warpstack::ptx
