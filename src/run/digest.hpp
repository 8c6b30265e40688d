#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace warpstack::run {

/// 128 bits in hexadecimal.
std::string digest_of(std::string_view text);
/// Of their bytes. Throws `InputError`.
std::string digest_of_files(const std::vector<std::filesystem::path>& paths);

}  // namespace warpstack::run
