#include "live/options.hpp"

#include <bit>

#include "base/error.hpp"
#include "base/output_file.hpp"
#include "base/process.hpp"
#include "base/text_file.hpp"

namespace warpstack::live {

Options Options::completed_by(const Options& program) const {
  Options both = *this;
  if (!given.profile) {
    both.profile = program.profile;
    both.overrides.insert(both.overrides.begin(), program.overrides.begin(), program.overrides.end());
  }
  if (!given.mode) both.mode = program.mode;
  if (!given.time_scale) both.time_scale = program.time_scale;
  both.given.time_scale |= program.given.time_scale;
  if (!given.timeout) both.timeout = program.timeout;
  both.ring_slots = program.ring_slots;
  both.allow_unmodeled |= program.allow_unmodeled;
  return both;
}

Options Options::paced_by_profile() const {
  Options paced = *this;
  if (!given.time_scale) paced.time_scale = load_profile().time_scale.value_or(1);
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
