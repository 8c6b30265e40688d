#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <filesystem>
#include <optional>
#include <string_view>
#include <vector>

#include "flash/device.hpp"
#include "live/device/world.hpp"

namespace warpstack::live {

// X(name, unit, description). The names are keys in results.
#define WARPSTACK_LIVE_HOST_COUNTERS(X)                                                                         \
  X(busy_ps, "ps", "Modelled time in which the flash had a request.")                                           \
  X(modeled_launches, "launches", "Those that could reach a range, and ran with probes.")                       \
  X(unmodeled_launches, "launches", "Those that could, and were allowed to run without.")                       \
  X(refused_launches, "launches", "Those that did not run.")                                                    \
  X(native_launches, "launches", "Those that could not reach any of the ranges.")                               \
  X(untimed_copies, "copies", "Copies and fills that read or write a range. No probe sees them.")               \
  X(thinned_launches, "launches", "Modelled ones whose probes took registers, so that fewer CTAs ran at once.") \
  X(rewritten_kernels, "kernels", "Copies of kernels that got probes.")                                         \
  X(covered_instructions, "instructions", "Their instructions that may reach a range: all of them.")            \
  X(most_ranges, "ranges", "The most at any time.")                                                             \
  X(most_placed_bytes, "bytes", "The most in ranges at any time.")                                              \
  X(reference_requests, "requests", "Those that the detailed model served, or checked.")                        \
  X(cache_hits, "granules", "In capacity mode, those that a launch found in the cache.")                        \
  X(cache_misses, "granules", "Those that were read from their file.")                                          \
  X(evictions, "granules", "Those that lost their frame.")                                                      \
  X(write_backs, "granules", "Changed ones that were written to their file.")                                   \
  X(service_ns, "ns", "Host time spent on the ring, on calibration and on staging.")                            \
  X(rewriting_ns, "ns", "Host time spent on reading and rewriting kernels.")                                    \
  X(gate_ns, "ns", "Host time added to launches apart from those.")

#define WARPSTACK_LIVE_COUNTERS(X) WARPSTACK_LIVE_GPU_COUNTERS(X) WARPSTACK_LIVE_HOST_COUNTERS(X)

struct Counts {
#define WARPSTACK_LIVE_MEMBER(name, unit, description) std::uint64_t name = 0;
  WARPSTACK_LIVE_COUNTERS(WARPSTACK_LIVE_MEMBER)
#undef WARPSTACK_LIVE_MEMBER

  Counts& operator+=(const Counts& other);
};

/// Text of limited length that needs no memory of its own.
class Note {
 public:
  void set(std::string_view text) { text_[text.copy(text_.data(), text_.size() - 1)] = '\0'; }
  [[nodiscard]] std::string_view text() const { return {text_.data(), ::strnlen(text_.data(), text_.size())}; }

 private:
  std::array<char, 500> text_{};
};

/// The flash that a process ran with, which its program may have chosen.
struct FlashChoice {
  flash::Mode mode = flash::Mode::fast;
  double time_scale = 1;
  /// Of the profile's values.
  std::uint64_t profile_hash = 0;

  bool operator==(const FlashChoice&) const = default;
};

/// What one process has to report. It is plain bytes, so that it can lie in a file and outlast any end of the process.
struct Record {
  Counts counts;
  std::optional<FlashChoice> choice;
  std::optional<flash::ThermalRecord> thermal;
  std::optional<flash::Agreement> agreement;
  /// The first thing that went wrong.
  Note error;
  /// The first few kernels that ran without probes or were refused, each with its reason.
  std::array<Note, 8> uncovered;

  void note_uncovered(std::string_view kernel);
  /// Adds another process's.
  void merge(const Record& other);
};

/// A new record in a file of the folder. It is mapped until the process ends. Throws Failure.
Record& record_in(const std::filesystem::path& folder);
/// The sum of all records in a folder.
Record read_records(const std::filesystem::path& folder);

}  // namespace warpstack::live
