#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "instrument/collective_call.hpp"
#include "live/capacity/file_cache.hpp"
#include "live/rewrite/reach.hpp"
#include "live/timing.hpp"
#include "trace/kernel.hpp"

namespace warpstack::live {

/// Tells the program's user, on standard error.
void print_error(std::string_view problem);

/// A launch, as the gate sees it.
struct Candidate {
  std::string kernel;
  Reach reach = Reach::anywhere;
  std::string parameters;
  /// Gives the kernel its probes, and returns nothing, or the reason why it cannot have them. Its accesses to `paged`
  /// must fetch their pages.
  std::function<std::string(Span paged)> cover;
};

enum class Verdict : std::uint8_t { native, modeled, unmodeled, refused };

/// The flash of one process: its ranges in both modes, and the gate that decides how each launch runs. Only one thread
/// may use it at a time. Calls that fail throw InputError or Failure, and change nothing.
class Emulator {
 public:
  /// `record` is kept up to date, also from another thread.
  Emulator(Gpu& gpu, Options options, Record& record);

  void add(const FlashRange& range);
  Address map_file(const std::filesystem::path& path, std::uint64_t offset, std::uint64_t bytes, bool is_writable);
  void name(Address first, std::string name) { ranges_.starting_at(first).name = std::move(name); }
  /// Waits for running kernels, and flushes a file.
  void remove(Address first);
  /// The program has freed this memory. What a range has outside it stays.
  void forget(Span span);
  /// Brings part of a file into the cache. From now on, launches that point into the file use only that part.
  void stage(Span span);
  /// Waits for all kernels, writes changes to files, and programs the pages that stores have changed.
  void flush();
  /// Makes the driver know an address in a file as the device's.
  void back(Address address);
  /// A copy or a fill is about to be queued. Stages what it uses of files, and returns what it must wait for in timing
  /// mode. That is nothing unless it `can_wait`.
  std::vector<Transfer> prepare_copy(const trace::Copy& copy, bool can_wait = true);
  /// NCCL's kernels get no probes. What they use of a file must be in the cache before they start.
  void stage_collective(const instrument::CollectiveCall& call);
  void note_collective(const instrument::CollectiveCall& call);

  /// A launch that could reach a range runs with probes or not at all, unless the options allow otherwise.
  Verdict admit(const Candidate& launch);
  /// Adds to the host's counters.
  void count(Counter counter, std::uint64_t amount = 1);
  /// Notes and prints something that makes the run fail.
  void complain(std::string_view problem);
  /// Reads the GPU's counters, and returns the record as it then is.
  Record update_record();
  /// Waits for all kernels, and counts from 0 again.
  void reset_counts();

  [[nodiscard]] const Options& options() const { return options_; }
  [[nodiscard]] const flash::Profile& profile() const { return profile_; }
  [[nodiscard]] const Ranges& ranges() const { return ranges_; }
  [[nodiscard]] Span addresses_of_files() const { return has_files() ? cache_.arena() : Span{}; }
  [[nodiscard]] bool has_files() const { return !cache_.empty(); }
  [[nodiscard]] Timing& timing() { return timing_; }

 private:
  /// Throws Failure if nothing more may use the flash.
  void refuse_after_fault();
  void publish_ranges();
  /// Runs work on the cache, and takes up what that has counted and noticed.
  void with_cache(const std::function<void()>& work);
  /// Changes a part of the record.
  void edit(const std::function<void()>& change);

  Gpu& gpu_;
  Options options_;
  flash::Profile profile_;

  std::mutex record_mutex_;
  Record& record_;
  Record own_;
  Record of_timing_;
  Record of_cache_;
  /// What had been counted at the last reset.
  Counts before_reset_;

  Timing timing_;
  Ranges ranges_;
  bool ranges_changed_ = false;

  FileCache cache_;
  /// Until a flush reports it.
  std::string forbidden_write_;
};

}  // namespace warpstack::live
