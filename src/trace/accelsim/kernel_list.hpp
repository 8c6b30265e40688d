#pragma once

#include <filesystem>
#include <variant>
#include <vector>

#include "trace/kernel.hpp"

namespace warpstack::trace::accelsim {

/// A kernel's file, or a copy.
using ListEntry = std::variant<std::filesystem::path, Copy>;

/// Reads a kernelslist.g or a raw kernelslist, and checks that the files it names exist. Throws InputError.
std::vector<ListEntry> read_kernel_list(const std::filesystem::path& path);

}  // namespace warpstack::trace::accelsim
