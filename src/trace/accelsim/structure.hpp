#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>

#include "trace/accelsim/tracez_format.hpp"

/// The lines of a .traceg that stand around its instructions.
namespace warpstack::trace::accelsim {

inline constexpr std::string_view cta_end = "#END_TB\n";

inline std::string spell_triple(const Dim3& triple) { return fmt::format("{},{},{}", triple.x, triple.y, triple.z); }

inline std::string cta_start(const Dim3& coordinate) {
  return fmt::format("#BEGIN_TB\nthread block = {}\n", spell_triple(coordinate));
}

inline std::string cluster_lines(const tracez::IndexedCta& cta) {
  return fmt::format("cluster id = {}\ncluster cta = {}\ncluster rank = {}\n", spell_triple(cta.cluster),
                     spell_triple(cta.in_cluster), cta.rank);
}

inline std::string warp_start(std::uint64_t warp, std::uint64_t lines) {
  return fmt::format("warp = {}\ninsts = {}\n", warp, lines);
}

}  // namespace warpstack::trace::accelsim
