#pragma once

#include <filesystem>
#include <string>
#include <variant>
#include <vector>

#include "trace/device.hpp"
#include "trace/kernel.hpp"

namespace warpstack::trace::accelsim {

struct ListedWarning {
  std::string text;
};

/// A kernel's file, a copy, or what one of our comments says.
using ListEntry = std::variant<std::filesystem::path, Copy, Device, ListedWarning>;

/// A line that Accel-Sim skips, and that `read_kernel_list` reads.
std::string comment_for(const Device& device);
std::string comment_for(const ListedWarning& warning);

/// Reads a kernelslist.g or a raw kernelslist, and checks that the files it names exist. Throws InputError.
std::vector<ListEntry> read_kernel_list(const std::filesystem::path& path);

}  // namespace warpstack::trace::accelsim
