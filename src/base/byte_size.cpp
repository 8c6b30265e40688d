#include "base/byte_size.hpp"

#include <cctype>
#include <charconv>
#include <cmath>
#include <string>

#include "base/error.hpp"

namespace warpstack {

std::uint64_t parse_byte_size(std::string_view text, std::string_view what) {
  std::string word;
  for (const unsigned char c : text) {
    if (std::isspace(c) == 0) word += static_cast<char>(std::tolower(c));
  }
  double amount = 0;
  const std::from_chars_result read = std::from_chars(word.data(), word.data() + word.size(), amount);
  if (read.ec != std::errc()) throw InputError("{}: a number is missing or too large", what);
  const std::string_view unit(read.ptr, word.data() + word.size());
  if (!unit.empty() && unit != "b") {
    const std::size_t prefix = std::string_view("kmgt").find(unit.front());
    if (prefix == std::string_view::npos || (unit.substr(1) != "ib" && unit.substr(1) != "b"))
      throw InputError("{}: a unit is KiB, MiB, GiB or TiB, or the decimal KB, MB, GB or TB", what);
    amount *= std::pow(unit[1] == 'i' ? 1024 : 1000, prefix + 1);
  }
  if (amount >= 0 && amount < 0x1p63) return static_cast<std::uint64_t>(amount);
  throw InputError("{}: the size is out of range", what);
}

}  // namespace warpstack
