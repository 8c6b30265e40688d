#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "flash/device.hpp"
#include "flash/place_rule.hpp"
#include "flash/profiles/profiles.hpp"

namespace warpstack::live {

struct Options {
  static constexpr Range time_scales{1, 1e6};

  std::string profile{flash::default_profile};
  /// `KEY=VALUE`.
  std::vector<std::string> overrides;
  flash::Mode mode = flash::Mode::fast;
  /// In the reference mode, the page cache sees each line that misses in L2, as it does in `sim`.
  bool by_line = false;
  /// Probes go into kernels' PTX, even where their machine code could be rewritten.
  bool uses_ptx = false;
  /// Every modelled time lasts so many times as long.
  double time_scale = 1;
  /// Which allocations become ranges as they are made.
  std::vector<std::string> place;
  /// The libraries that `warpstack live` has built or checked.
  std::vector<std::string> plugins;
  /// Lets kernels that cannot be covered run, as long as there is no range in capacity mode.
  bool allow_unmodeled = false;
  std::uint32_t ring_slots = 1 << 16;
  /// The longest that the GPU waits for one page.
  std::chrono::nanoseconds timeout = std::chrono::seconds(10);
  /// Where each process of a `warpstack live` leaves its `Record`.
  std::filesystem::path folder;
  /// It also leaves a `RequestLog` there.
  bool logs_requests = false;
  /// Which options were chosen, and are not just defaults.
  struct Given {
    bool profile = false;
    bool mode = false;
    bool time_scale = false;
    bool timeout = false;
  } given;

  /// Those of the flash's modes, and `lines`.
  static std::vector<std::string> mode_names();
  /// Throws InputError for another name.
  void set_mode(std::string_view name);
  [[nodiscard]] std::string_view mode_name() const { return by_line ? "lines" : name_of(mode); }
  /// What a probe asks for at once.
  [[nodiscard]] std::uint32_t request_bytes(const flash::Settings& settings) const;

  /// The command's options, with the program's own wherever the user gave none.
  [[nodiscard]] Options completed_by(const Options& program) const;
  /// With the time scale of an HBFSim profile or of the `lines` mode, unless one was given. Throws InputError.
  [[nodiscard]] Options paced_by_profile() const;
  /// Throws InputError if these options cannot be emulated.
  [[nodiscard]] flash::Profile load_profile() const;
  [[nodiscard]] std::vector<flash::PlaceRule> rules() const;

  /// For the program's processes, which need the variable that this returns as `NAME=VALUE`.
  [[nodiscard]] std::string leave_in_folder() const;
  static std::optional<Options> from_environment();

  void serialize(auto& archive) {
    archive(profile, overrides, mode, by_line, uses_ptx, time_scale, place, plugins, allow_unmodeled, ring_slots,
            timeout, logs_requests, given);
  }
};

}  // namespace warpstack::live
