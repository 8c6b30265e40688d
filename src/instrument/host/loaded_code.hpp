#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "base/units.hpp"

namespace warpstack::instrument {

struct CodeSpan {
  Address first = 0;
  Address end = 0;

  [[nodiscard]] bool holds(Address address) const { return address >= first && address < end; }
};

/// A program or library that this process has loaded.
struct LoadedCode {
  /// Finds the one that holds `address`, and those of its functions whose symbols contain `part_of_name`, exported or
  /// not. Throws Failure if its file cannot be read.
  LoadedCode(const void* address, std::string_view part_of_name);

  std::filesystem::path file;
  CodeSpan whole{~Address{0}, 0};
  std::map<std::string, CodeSpan, std::less<>> functions;
};

/// Visits the return addresses of the calling thread, innermost first, until `visit` returns false.
void visit_callers(const std::function<bool(Address)>& visit);

}  // namespace warpstack::instrument
