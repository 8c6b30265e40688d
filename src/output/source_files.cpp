#include "output/source_files.hpp"

#include <algorithm>
#include <array>
#include <sstream>

#include "base/error.hpp"
#include "base/text_file.hpp"
#include "base/units.hpp"

namespace warpstack::output {
namespace {

namespace fs = std::filesystem;

bool is_source_file(const fs::path& path) {
  constexpr std::array<std::string_view, 12> extensions{".cu", ".cuh", ".c",   ".cc",  ".cpp", ".cxx",
                                                        ".h",  ".hh",  ".hpp", ".hxx", ".inl", ".py"};
  std::error_code error;
  const fs::path real = fs::canonical(path, error);
  return !error && fs::is_regular_file(real, error) && std::ranges::count(extensions, real.extension().string()) > 0;
}

std::vector<fs::path> places_of(const fs::path& file, std::span<const fs::path> folders) {
  std::vector<fs::path> places;
  const fs::path whole = file.relative_path();
  for (auto first = whole.begin(); first != whole.end(); ++first) {
    fs::path end;
    std::for_each(first, whole.end(), [&](const fs::path& part) { end /= part; });
    for (const fs::path& folder : folders) places.push_back(folder / end);
  }
  places.push_back(file);
  return places;
}

}  // namespace

std::vector<std::string> lines_of_source(const fs::path& file, std::span<const fs::path> folders) {
  const std::vector<fs::path> places = places_of(file, folders);
  const auto found = std::ranges::find_if(places, is_source_file);
  if (found == places.end()) return {};
  try {
    std::istringstream text(read_text_file(*found, 16 * mib));
    std::vector<std::string> lines;
    for (std::string line; std::getline(text, line);) lines.push_back(line);
    return lines;
  } catch (const InputError&) {
    return {};
  }
}

}  // namespace warpstack::output
