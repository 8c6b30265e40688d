#include "flash/settings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <limits>
#include <utility>

#include "flash/limits.hpp"

namespace warpstack::flash {
namespace {

constexpr std::int64_t most_planes = 1 << 18;
constexpr std::int64_t most_pages = std::int64_t{1} << 34;
constexpr std::int64_t most_pages_per_plane = 1 << 30;

void check_geometry(const Settings& settings) {
  const GeometrySettings& geometry = settings.geometry;
  if (geometry.planes_per_stack() * geometry.stacks > most_planes) {
    geometry.in.refuse("channels", fmt::format("times stacks, dies, banks and planes must be at most {}", most_planes));
  }
  if (geometry.page_bytes % geometry.access_bytes != 0) {
    geometry.in.refuse("page_bytes",
                       fmt::format("must be a multiple of geometry.access_bytes ({})", geometry.access_bytes));
  }
  if (geometry.pages_per_stack() < geometry.planes_per_stack()) {
    geometry.in.refuse("capacity",
                       fmt::format("must hold a page for each of the {} planes", geometry.planes_per_stack()));
  }
  if (geometry.pages_per_stack() * geometry.stacks > most_pages) {
    geometry.in.refuse("capacity", fmt::format("makes more than {} pages in all", most_pages));
  }
  if (settings.usable_blocks_per_plane() * geometry.pages_per_block > most_pages_per_plane) {
    geometry.in.refuse("capacity", fmt::format("makes more than {} pages in a plane", most_pages_per_plane));
  }
  if (geometry.planes > 1 && (geometry.page_buffers > 0 || settings.mapping.kind == "sequential")) {
    geometry.in.refuse("planes", "must be 1 with page buffers or sequential mapping; use geometry.banks instead");
  }
}

void check_page_level_ftl(const Settings& settings) {
  constexpr int open_blocks = 2;
  const std::int64_t blocks = settings.geometry.blocks_per_plane() + settings.mapping.spare_blocks;
  const std::int64_t needed = settings.gc.reserve + open_blocks + settings.mapping.table_blocks;
  if (blocks >= needed) return;
  settings.geometry.in.refuse(
      "capacity", fmt::format("and mapping.spare_blocks give a plane {} blocks, but gc.reserve, mapping.table_blocks "
                              "and {} open blocks need {}",
                              blocks, open_blocks, needed));
}

void check_thresholds(const ThermalSettings& thermal) {
  if (thermal.recover >= thermal.light) thermal.in.refuse("recover", "must be below thermal.light");
  if (thermal.light >= thermal.severe) thermal.in.refuse("light", "must be below thermal.severe");
  if (thermal.severe >= thermal.shutdown) thermal.in.refuse("severe", "must be below thermal.shutdown");
}

void check_curve(const Settings& settings) {
  const TimingSettings& timing = settings.timing;
  if (timing.curve_times.size() != timing.curve_pages.size() || (!timing.has_curve() && timing.curve_times[0] > 0))
    timing.in.refuse("curve_times", "must have an entry for each of timing.curve_pages");
  if (std::ranges::adjacent_find(timing.curve_pages, std::greater_equal()) != timing.curve_pages.end())
    timing.in.refuse("curve_pages", "must rise");
  if (!std::ranges::is_sorted(timing.curve_times)) timing.in.refuse("curve_times", "must not fall");
  if (timing.has_curve() && settings.queue.depth != 1)
    settings.queue.in.refuse("depth", "must be 1 with a measured curve, which times one request after another");
}

/// A value that is no number counts as 0 here, and is refused where it is declared.
double number_or_zero(const GivenValues& values, std::string_view key) {
  const auto given = values.find(key);
  if (given == values.end()) return 0;
  if (const auto* whole = std::get_if<std::int64_t>(&given->second.value)) return static_cast<double>(*whole);
  const auto* number = std::get_if<double>(&given->second.value);
  return number == nullptr ? 0 : *number;
}

void derive_buffer(GivenValues& values) {
  const auto [buffer, is_absent] = values.try_emplace("front_end.buffer");
  if (!is_absent && buffer->second.place != derived_place) return;
  buffer->second = {
      .value = number_or_zero(values, "front_end.stack_buffer") * number_or_zero(values, "geometry.stacks"),
      .place = std::string(derived_place),
      .origin = "derived: front_end.stack_buffer for each stack"};
}

/// Returns whether it has reset one, which a later choice of the prefetcher has overruled.
bool reset_idle_prefetch_settings(const Settings& settings, GivenValues& values) {
  if (settings.make_prefetcher()->uses_distance()) return false;
  bool has_reset = false;
  for (const auto& [name, off] : {std::pair<std::string, ParameterValue>{"prefetch", 0}, {"prefetch_on", "sequence"}}) {
    GivenValue& given = values.at("front_end." + name);
    if (given.value == off) continue;
    if (given.depth <= values.at("front_end.prefetcher").depth)
      settings.front_end.in.refuse(
          name, fmt::format("has no effect on the prefetcher '{}'", settings.front_end.prefetcher.name()));
    given = {.value = off, .place = std::string(derived_place), .origin = "off"};
    has_reset = true;
  }
  return has_reset;
}

}  // namespace

int Settings::gc_free_blocks() const {
  const auto blocks = static_cast<double>(geometry.blocks_per_plane() + mapping.spare_blocks);
  return std::max(gc.reserve, static_cast<int>(gc.threshold * blocks));
}

std::uint64_t Settings::frames() const {
  const auto frames = static_cast<std::uint64_t>(front_end.bytes()) / geometry.page_bytes;
  return std::clamp<std::uint64_t>(frames, 1, std::numeric_limits<FlashReplacement::Frame>::max() - 1);
}

std::unique_ptr<FlashPrefetcher> Settings::make_prefetcher() const {
  return front_end.prefetcher.make({frames(), static_cast<std::uint32_t>(geometry.page_bytes), front_end.prefetch,
                                    front_end.prefetch_on == "miss", busy_reads_of(*this)});
}

Settings make_settings(GivenValues values) {
  derive_buffer(values);
  Settings settings{Section(values)};
  settings.in.refuse_undeclared();
  check_geometry(settings);
  if (settings.mapping.kind == "page") check_page_level_ftl(settings);
  check_curve(settings);
  check_thresholds(settings.thermal);
  if (reset_idle_prefetch_settings(settings, values)) return make_settings(std::move(values));
  return settings;
}

}  // namespace warpstack::flash
