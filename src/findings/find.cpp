#include "findings/find.hpp"

#include <filesystem>

#include "base/lists.hpp"
#include "findings/candidates.hpp"

namespace warpstack::findings {

std::size_t Finding::launches() const {
  std::size_t all = 0;
  for (const Case& one : cases) all += one.launches.size();
  return all;
}

std::string Finding::where() const {
  std::string text;
  const std::string* file = nullptr;
  for (const Place& place : worst().places) {
    text += file == nullptr ? "at " : ", ";
    if (file == nullptr || *file != place.file) text += std::filesystem::path(place.file).filename().string() + ':';
    text += std::to_string(place.line);
    file = &place.file;
  }
  if (!text.empty() || worst().pcs.empty()) return text;
  return "at pc " + joined(worst().pcs, ", ", [](std::uint32_t pc) { return fmt::format("{:#06x}", pc); });
}

std::string Finding::text() const {
  const Diagnosis& diagnosis = worst().diagnosis;
  const std::string place = where();
  return fmt::format("{}{}{}. {} {}", diagnosis.title, place.empty() ? "" : " ", place, diagnosis.evidence,
                     diagnosis.advice);
}

std::vector<Finding> find_causes(const Run& run) { return candidates_in(run, worth_listing); }

}  // namespace warpstack::findings
