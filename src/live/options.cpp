#include "live/options.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/error.hpp"
#include "base/output_file.hpp"
#include "base/process.hpp"
#include "base/text_file.hpp"
#include "flash/limits.hpp"
#include "live/sm_ports.hpp"

namespace warpstack::live {

std::vector<std::string> Options::mode_names() {
  std::vector<std::string> names(flash::mode_names.begin(), flash::mode_names.end());
  names.emplace_back("lines");
  return names;
}

void Options::set_mode(std::string_view name) {
  if (const auto names = mode_names(); std::ranges::find(names, name) == names.end())
    throw InputError("the mode must be one of {}, not '{}'", fmt::join(names, ", "), name);
  by_line = name == "lines";
  mode = by_line ? flash::Mode::reference : flash::mode_named(name);
}

std::uint32_t Options::request_bytes(const flash::Settings& settings) const {
  return std::min<std::uint32_t>(by_line ? SmPorts::line_bytes : ~0U, settings.geometry.page_bytes);
}

Options Options::completed_by(const Options& program) const {
  Options both = *this;
  if (!given.profile) {
    both.profile = program.profile;
    both.overrides.insert(both.overrides.begin(), program.overrides.begin(), program.overrides.end());
  }
  if (!given.mode) both.set_mode(program.mode_name());
  both.uses_ptx |= program.uses_ptx;
  if (!given.time_scale) both.time_scale = program.time_scale;
  both.given.time_scale |= program.given.time_scale;
  if (!given.timeout) both.timeout = program.timeout;
  both.ring_slots = program.ring_slots;
  both.allow_unmodeled |= program.allow_unmodeled;
  return both;
}

Options Options::paced_by_profile() const {
  Options paced = *this;
  const flash::Profile loaded = load_profile();
  if (!given.time_scale) paced.time_scale = loaded.time_scale.value_or(1);
  if (!by_line) return paced;
  // The host follows a few million lines in a second, and a GPU has up to a quarter of a million on their way.
  constexpr double bytes_per_second = 1e6 * SmPorts::line_bytes;
  constexpr double fastest_l2 = 6e12;
  const flash::PerLimit ceilings = ceilings_of(loaded.settings, flash::Direction::read);
  const double needed = std::min(ceilings[flash::lowest_of(ceilings)], fastest_l2) / bytes_per_second;
  if (!given.time_scale)
    paced.time_scale = std::max(paced.time_scale, round_up<std::int64_t>(std::llround(needed) + 1, 1000) * 1.0);
  if (!given.timeout) paced.timeout = std::max<std::chrono::nanoseconds>(timeout, std::chrono::minutes(2));
  paced.ring_slots = std::max(ring_slots, 1U << 20);
  return paced;
}

flash::Profile Options::load_profile() const {
  constexpr std::uint32_t most_ring_slots = 1 << 24;
  if (!(time_scale >= time_scales.least && time_scale <= time_scales.most)) {
    throw InputError("the time scale must be from {} to {}, not {}", time_scales.least, time_scales.most, time_scale);
  }
  if (!std::has_single_bit(ring_slots) || ring_slots > most_ring_slots) {
    throw InputError("the ring's capacity must be a power of two up to {}, not {}", most_ring_slots, ring_slots);
  }
  if (timeout < std::chrono::milliseconds(1) || timeout > std::chrono::hours(1)) {
    throw InputError("the timeout must be from 1 ms to 1 h");
  }
  flash::Profile loaded = flash::load_profile(profile, overrides);
  const flash::Settings& settings = loaded.settings;
  if (!std::has_single_bit(static_cast<std::uint32_t>(settings.geometry.page_bytes))) {
    throw InputError("live emulation needs geometry.page_bytes to be a power of two");
  }
  if (mode != flash::Mode::reference && (settings.front_end.prefetch > 0 || !has_default_cache_policies(settings))) {
    throw InputError(
        "front_end.staggered, front_end.prefetch, front_end.prefetcher and front_end.replacement need the reference "
        "mode in live emulation");
  }
  if (settings.fast.check == "all")
    throw InputError("fast.check cannot be \"all\" in live emulation, where the host sees only samples");
  if (settings.timing.has_curve() && mode != flash::Mode::reference) {
    throw InputError("a profile with a measured curve needs the reference mode in live emulation");
  }
  if (logs_requests && mode != flash::Mode::reference) {
    throw InputError("--export needs --mode reference, since only there the host sees all requests");
  }
  return loaded;
}

std::vector<flash::PlaceRule> Options::rules() const {
  std::vector<flash::PlaceRule> all;
  for (const std::string& text : place) {
    const flash::PlaceRule& rule = all.emplace_back(flash::PlaceRule::parse(text));
    if (rule.share != 1 || (rule.kind != flash::PlaceRule::Kind::size && rule.kind != flash::PlaceRule::Kind::order)) {
      throw InputError(
          "'{}' is not a rule like 'size>=16MiB' or 'allocation=2-5'; in Python, warpstack.live.place takes names",
          text);
    }
  }
  return all;
}

std::string Options::leave_in_folder() const {
  Archive archive;
  archive.carry(*this);
  write_file(folder / "options", archive.saved());
  return "WARPSTACK_LIVE_FOLDER=" + folder.string();
}

std::optional<Options> Options::from_environment() {
  Options options{.folder = environment("WARPSTACK_LIVE_FOLDER")};
  if (options.folder.empty()) return std::nullopt;
  const std::string saved = bytes_of_file(options.folder / "options");
  if (saved.empty()) throw InputError("{} is not as 'warpstack live' left it", options.folder.string());
  return Archive(saved).carry(options);
}

}  // namespace warpstack::live
