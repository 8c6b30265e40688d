#pragma once

#include <cstdint>
#include <string_view>

namespace warpstack {

/// Reads a size such as `4096`, `16MiB` or `1.5 GB`, in either case. Throws an `InputError` that starts with `what`.
std::uint64_t parse_byte_size(std::string_view text, std::string_view what);

}  // namespace warpstack
