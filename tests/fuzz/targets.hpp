#pragma once

#include <span>
#include <string_view>

namespace warpstack::test {

/// One of our parsers, with as much of what uses its result as is quick.
struct FuzzTarget {
  std::string_view name;
  void (*read)(std::string_view bytes);

  /// Refusing the bytes is fine. Any other exception, a crash or a hang is a fault.
  void run(std::string_view bytes) const;
};

std::span<const FuzzTarget> fuzz_targets();

}  // namespace warpstack::test
