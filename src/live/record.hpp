#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <filesystem>
#include <optional>
#include <string_view>

#include "flash/device.hpp"
#include "live/counters.hpp"
#include "live/device/world.hpp"

namespace warpstack::live {

using Counts = CounterSet<std::uint64_t, 0, Counter>;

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
  bool by_line = false;
  double time_scale = 1;
  /// Of the profile's values.
  std::uint64_t profile_hash = 0;

  bool operator==(const FlashChoice&) const = default;
};

/// What one process has to report. It is plain bytes, so that it can lie in a file and outlast any end of the process.
struct Record {
  Counts counts;
  /// Of the reference model on the host. Reports show those of its policies.
  flash::DeviceCounts flash_counts;
  std::optional<FlashChoice> choice;
  std::optional<flash::ThermalRecord> thermal;
  std::optional<flash::Agreement> agreement;
  /// The flash was used before the counts were last reset.
  bool was_used_earlier = false;
  /// The first thing that went wrong.
  Note error;
  /// The first few kernels that ran without probes or were refused, each with its reason.
  std::array<Note, 8> uncovered;

  [[nodiscard]] bool was_used() const;
  void note_uncovered(std::string_view kernel);
  /// Adds another process's.
  void merge(const Record& other);
};

/// A new record in a file of the folder. It is mapped until the process ends. Throws Failure.
Record& record_in(const std::filesystem::path& folder);
/// The sum of all records in a folder.
Record read_records(const std::filesystem::path& folder);

}  // namespace warpstack::live
