#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "flash/page_cache/host_ftl.hpp"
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
  /// Gives the kernel its probes, and returns nothing, or the reason why it cannot have them.
  std::function<std::string()> cover;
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
  /// Waits for running kernels, and flushes a file.
  void remove(Address first);
  /// The program has freed this memory. What a range has outside it stays.
  void forget(Span span);
  /// Brings part of a file into the cache. From now on, launches that point into the file use only that part.
  void stage(Span span);
  /// Waits for all kernels, writes changes to files, and programs the pages that stores have changed.
  void flush();
  /// The program has made a copy or a fill, which no probe sees.
  void note_copy(const trace::Copy& copy);
  /// NCCL's kernels get no probes either. What they use of a file must be in the cache before they start.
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

  [[nodiscard]] const Options& options() const { return options_; }
  [[nodiscard]] const flash::Profile& profile() const { return profile_; }
  [[nodiscard]] const Ranges& ranges() const { return ranges_; }
  [[nodiscard]] bool has_files() const { return !cache_.empty(); }
  [[nodiscard]] Timing& timing() { return timing_; }

 private:
  void stage_for(const std::vector<const FlashRange*>& reached);
  /// Runs work on the cache, and returns no sooner than the flash would have done its transfers.
  void timed(const std::function<void()>& work);
  void charge(Span piece, flash::Direction direction);
  /// Changes a part of the record.
  void edit(const std::function<void()>& change);

  Gpu& gpu_;
  Options options_;
  flash::Profile profile_;

  std::mutex record_mutex_;
  Record& record_;
  Record own_;
  Record of_timing_;
  Counts of_cache_;

  Timing timing_;
  Ranges ranges_;
  bool ranges_changed_ = false;

  FileCache cache_;
  /// By the start of their range.
  std::map<Address, Span> windows_;
  /// Until a flush reports it.
  std::string forbidden_write_;
  /// Times the cache's transfers.
  std::unique_ptr<flash::Device> device_;
  /// Granules leave the cache in any order, which a device with ordered blocks cannot take.
  std::optional<flash::HostFtl> ftl_;
  const std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
  Time device_time_{};
  std::vector<flash::Request> transfers_;
};

}  // namespace warpstack::live
