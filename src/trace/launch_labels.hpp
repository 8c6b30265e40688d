#pragma once

#include <array>
#include <cstdint>
#include <string_view>

// What kernels and collectives both say about their launch.
namespace warpstack::trace {

enum class LaunchKind : std::uint8_t { stream, graph };
enum class Phase : std::uint8_t { unknown, forward, backward, optimizer };

inline std::string_view name_of(Phase phase) {
  constexpr std::array names{"", "forward", "backward", "optimizer"};
  return names.at(static_cast<std::size_t>(phase));
}

}  // namespace warpstack::trace
