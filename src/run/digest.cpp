#include "run/digest.hpp"

#include <fmt/format.h>
#include <xxhash.h>

#include "base/units.hpp"
#include "trace/file.hpp"

namespace warpstack::run {

std::string digest_of(std::string_view text) {
  const XXH128_hash_t hash = XXH3_128bits(text.data(), text.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

std::string digest_of_files(const std::vector<std::filesystem::path>& paths) {
  std::string digest;
  for (const std::filesystem::path& path : paths) {
    const trace::File file(path);
    for (std::uint64_t offset = 0; offset < file.size(); offset += mib)
      digest = digest_of(digest.append(file.read(offset, mib)));
  }
  return digest;
}

}  // namespace warpstack::run
