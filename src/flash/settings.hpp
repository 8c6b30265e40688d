#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/parameters.hpp"
#include "policies/choice.hpp"
#include "policies/flash_gc/flash_gc.hpp"
#include "policies/flash_prefetcher/flash_prefetcher.hpp"
#include "policies/flash_replacement/flash_replacement.hpp"

namespace warpstack::flash {

inline constexpr double bytes_per_gib = 1024.0 * mib;
inline constexpr double bytes_per_gb = 1e9;

struct GeometrySettings {
  Section in;
  int stacks = in.integer("stacks", "stacks", {1, 64},
                          "The number of equal flash stacks. Consecutive pages go to them in turn, and the other "
                          "parameters describe one stack.");
  double capacity = in.number("capacity", "GiB", {1e-6, 65536},
                              "The data that one stack can store for the host, without spare blocks.");
  int channels = in.integer("channels", "channels", {1, 1024}, "Independent links of a stack, each with its own dies.");
  int dies = in.integer("dies", "dies", {1, 1024}, "Dies on each channel.");
  int banks = in.integer("banks", "banks", {1, 4096}, "Banks in each die. Each bank runs one command at a time.");
  int planes =
      in.integer("planes", "planes", {1, 64},
                 "Planes in each bank. They can share a command for pages at the same position in their blocks.");
  int pages_per_block =
      in.integer("pages_per_block", "pages", {1, 65536}, "Pages in a block, which are erased together.");
  int page_bytes = in.integer("page_bytes", "bytes", {512, 1 << 20},
                              "The size of a page, the unit in which cells are read and programmed.");
  int access_bytes = in.integer("access_bytes", "bytes", {1, 1 << 20}, "The smallest transfer on a channel.");
  int page_buffers = in.integer(
      "page_buffers", "pages", {0, 8},
      "Recently read pages that each bank keeps. With 0, a bank stays busy until its data has crossed the channel.");
  std::string striping = in.choice("striping",
                                   {"channel-bank-plane", "channel-plane-bank", "bank-channel-plane",
                                    "bank-plane-channel", "plane-channel-bank", "plane-bank-channel"},
                                   "The order in which consecutive pages are spread over channels, banks and planes.");

  [[nodiscard]] int banks_per_channel() const { return dies * banks; }
  [[nodiscard]] std::int64_t banks_per_stack() const { return std::int64_t{channels} * banks_per_channel(); }
  [[nodiscard]] std::int64_t planes_per_stack() const { return banks_per_stack() * planes; }
  [[nodiscard]] std::int64_t pages_per_stack() const {
    return static_cast<std::int64_t>(capacity * bytes_per_gib) / page_bytes;
  }
  /// Enough to hold the capacity, without spares.
  [[nodiscard]] std::int64_t blocks_per_plane() const {
    return divide_up(pages_per_stack(), planes_per_stack() * pages_per_block);
  }
  [[nodiscard]] std::uint64_t total_bytes() const { return pages_per_stack() * page_bytes * stacks; }
};

struct TimingSettings {
  Section in;
  Time read = in.time("read", {0, 1e7}, "The time to read a page from the cells (tR).");
  Time program = in.time("program", {0, 1e7}, "The time to program a page (tPROG).");
  Time erase = in.time("erase", {0, 1e8}, "The time to erase a block (tBERS).");
  std::vector<int> read_extra = in.integers("read_extra", "ns", {0, 1e7},
                                            "A list of times added to `timing.read`, one for each page type of "
                                            "multi-level cells. A block's pages take the types in turn.");
  std::vector<int> program_extra =
      in.integers("program_extra", "ns", {0, 1e7},
                  "A list of times added to `timing.program`, one for each page type of multi-level cells.");
  Time ready = in.time("ready", {0, 1e6}, "The time from reading a page's cells until its data can leave the bank.");
  Time controller =
      in.time("controller", {0, 1e7}, "The latency that the host link and the controller add to every request.");
  std::vector<int> curve_pages =
      in.integers("curve_pages", "pages", {0, 1e9},
                  "The lengths of sequential reads that were timed on a real device, or [0] for none.");
  std::vector<int> curve_times = in.integers("curve_times", "ns", {0, 2e9},
                                             "The measured time of each read in `timing.curve_pages`. If given, only "
                                             "these and `timing.program` decide latencies.");

  [[nodiscard]] bool has_curve() const { return curve_pages.back() > 0; }
};

struct CommandSettings {
  Section in;
  Time read = in.time("read", {0, 1e6}, "How long a read command holds its channel.");
  Time read_plane = in.time("read_plane", {0, 1e6}, "The channel time that each further plane adds to a read.");
  Time program = in.time("program", {0, 1e6}, "How long a program command holds its channel, apart from its data.");
  Time program_plane =
      in.time("program_plane", {0, 1e6}, "The channel time that each further plane adds to a program.");
  Time erase = in.time("erase", {0, 1e6}, "How long an erase command holds its channel.");
  Time erase_plane = in.time("erase_plane", {0, 1e6}, "The channel time that each further plane adds to an erase.");
};

struct ChannelSettings {
  Section in;
  int width = in.integer("width", "bits", {1, 1 << 20}, "The data in one transfer on a channel.");
  double rate = in.number("rate", "MT/s", {10, 1e9}, "Transfers per second on a channel.");
  double efficiency = in.number("efficiency", "", {0.1, 1}, "The share of a channel's transfers that carries data.");
  bool full_duplex = in.flag("full_duplex", "Whether commands and written data have wires apart from read data.");

  [[nodiscard]] double bytes_per_second() const { return width / 8.0 * rate * 1e6 * efficiency; }
};

struct QueueSettings {
  Section in;
  int depth =
      in.integer("depth", "requests", {1, 1 << 20}, "The most requests that a stack serves at once, of any size.");
  double bandwidth_cap = in.number("bandwidth_cap", "GB/s", {1e-3, 1e9},
                                   "The limit on a stack's bandwidth, for reads and writes together.");
  bool read_priority = in.flag("read_priority", "Whether a bank serves reads before older writes.");

  [[nodiscard]] double picoseconds_per_byte() const { return 1e12 / bytes_per_gb / bandwidth_cap; }
};

struct FtlSettings {
  Section in;
  std::string kind = in.choice(
      "kind", {"page", "sequential", "direct"},
      "The flash translation layer (FTL). `page` maps each page and collects garbage, `sequential` needs each block "
      "written in order, as the Open Compute Project (OCP) specifies, and `direct` writes in place.");
  int spare_blocks =
      in.integer("spare_blocks", "blocks", {0, 65536}, "Over-provisioning with `page` mapping, for each plane.");
  int table_blocks =
      in.integer("table_blocks", "blocks", {0, 65536}, "The blocks of each plane that hold the mapping table.");
};

struct GcSettings {
  Section in;
  PolicyChoice<FlashGc> policy{in, "policy", "Which block garbage collection reclaims next."};
  int reserve = in.integer("reserve", "blocks", {2, 65536},
                           "Writes wait for garbage collection while their plane has fewer free blocks than this.");
  double threshold = in.number("threshold", "", {0, 1},
                               "Garbage collection starts when less than this share of a plane's blocks is free.");
  int concurrent_victims =
      in.integer("concurrent_victims", "blocks", {1, 1024},
                 "Blocks of one plane that garbage collection reclaims at once. All are copied before any is erased.");
};

struct SequentialSettings {
  Section in;
  Time gather_time =
      in.time("gather_time", {0, 1e9},
              "With `sequential` mapping, how long a write of part of a page waits for the rest of the page.");
  int pending_writes = in.integer("pending_writes", "pages", {1, 1 << 20},
                                  "With `sequential` mapping, the page writes that a channel accepts at once.");
  std::string on_violation = in.choice("on_violation", {"repair", "fail"},
                                       "What an out-of-order or incomplete write does under `sequential` mapping: "
                                       "`repair` pads or rewrites its block, and `fail` ends it with an error.");
  int least_run = in.integer("least_run", "pages", {0, 65536},
                             "A repair that reads or programs at least this many pages is timed in one step, which is "
                             "hundreds of times quicker to simulate. With 0, every page is timed on its own.");
};

struct EnergySettings {
  Section in;
  double read = in.number("read", "pJ/bit", {0, 1e6}, "The energy to read a page's cells, for each of its bits.");
  double program = in.number("program", "pJ/bit", {0, 1e6}, "The energy to program a page, for each of its bits.");
  double erase = in.number("erase", "pJ/bit", {0, 1e6}, "The energy to erase a block, for each of its bits.");
  double transfer = in.number("transfer", "pJ/bit", {0, 1e6}, "The energy to move a bit across a channel.");
  double idle = in.number("idle", "W", {0, 1e4}, "The power that a stack draws all the time.");
};

struct ThermalSettings {
  static constexpr Range celsius{-50, 200};
  Section in;
  bool enabled = in.flag("enabled", "Whether temperature, throttling and refresh are modelled.");
  double ambient = in.number("ambient", "°C", celsius, "The temperature of the coolant or the air.");
  double gpu = in.number("gpu", "°C", celsius, "The temperature of the GPU, unless the run supplies it.");
  double initial = in.number("initial", "°C", celsius, "The stack's junction temperature at the start.");
  double coupling =
      in.number("coupling", "", {0, 1}, "The share of the GPU's rise above ambient that reaches a stack.");
  double resistance =
      in.number("resistance", "K/W", {0, 1e3}, "A stack's temperature rise for each watt that it draws.");
  double time_constant = in.number("time_constant", "s", {1e-6, 1e5}, "The stack's thermal time constant.");
  double step = in.number("step", "s", {1e-6, 60}, "The time between updates of temperature and throttling.");
  double recover = in.number("recover", "°C", celsius, "The temperature at which light throttling ends.");
  double light =
      in.number("light", "°C", celsius, "The temperature at which light throttling starts and severe throttling ends.");
  double severe =
      in.number("severe", "°C", celsius, "The temperature at which severe throttling starts, which admits no request.");
  double shutdown = in.number("shutdown", "°C", celsius, "The temperature at which a stack shuts down for good.");
  double light_rate =
      in.number("light_rate", "", {0.1, 1}, "The share of full speed at which a throttled stack works.");
};

struct RetentionSettings {
  Section in;
  double life = in.number("life", "h", {1e-6, 1e9}, "How long data lasts at `retention.temperature`.");
  double temperature = in.number("temperature", "°C", ThermalSettings::celsius,
                                 "The temperature at which data lasts for `retention.life`.");
  double activation = in.number("activation", "eV", {0, 3}, "The activation energy of charge loss.");
  double acceleration = in.number("acceleration", "", {1e-6, 1e15},
                                  "A factor by which data ages faster, so that a short run shows refresh.");
  double refresh_damage = in.number("refresh_damage", "", {1e-3, 1},
                                    "A block is refreshed once its data has used this share of its retention life.");
  double refresh_reads = in.number("refresh_reads", "reads", {1, 1e18},
                                   "A block is refreshed after this many reads, against read disturb.");
  int concurrent_refreshes =
      in.integer("concurrent_refreshes", "blocks", {1, 65536}, "Blocks that a stack refreshes at once.");
};

struct WearSettings {
  Section in;
  double endurance = in.number("endurance", "cycles", {1, 1e18}, "Program and erase cycles that a block survives.");
  double mtbf = in.number("mtbf", "h", {1, 1e12}, "Mean time between failures at `wear.mtbf_temperature`.");
  double mtbf_temperature = in.number("mtbf_temperature", "°C", ThermalSettings::celsius,
                                      "The temperature at which the mean time between failures is `wear.mtbf`.");
  double mtbf_activation = in.number("mtbf_activation", "eV", {0, 3}, "The activation energy of failures.");
};

struct PageCacheSettings {
  Section in;
  std::string attachment = in.choice(
      "attachment", {"direct", "behind_hbm", "cached"},
      "How the flash reaches the GPU. `direct` has links of its own, and `front_end.buffer` beside the stacks. "
      "`behind_hbm` has that buffer too, but shares the bus of HBM. `cached` has `front_end.cache` in HBM instead.");
  double stack_buffer =
      in.number("stack_buffer", "MiB", {0, 1 << 14}, "The SRAM that each stack adds to the page cache.");
  double buffer = in.number(
      "buffer", "MiB", {0, 1 << 20},
      "The size of the page cache, unless it is in HBM. By default it is `front_end.stack_buffer` for each stack.");
  double cache =
      in.number("cache", "MiB", {0, 1 << 26},
                "The size of the page cache with `cached` attachment, and of the file cache in live emulation.");
  Time latency = in.time("latency", {0, 1e6}, "The latency that the page cache adds to every access, even a hit.");
  bool staggered = in.flag("staggered",
                           "Whether each round of pages over the channels and banks starts where a hash says, so that "
                           "reads a power of two apart do not meet. The tiled layout always does this.");
  PolicyChoice<FlashReplacement> replacement{in, "replacement", "Which clean page the page cache evicts."};
  PolicyChoice<FlashPrefetcher> prefetcher{in, "prefetcher",
                                           "Which pages the page cache fetches before they are read."};
  int prefetch = in.integer("prefetch", "pages", {0, 65536},
                            "How many pages the prefetcher may stay ahead of sequential reads, or 0 for none.");
  std::string prefetch_on = in.choice("prefetch_on", {"sequence", "miss"},
                                      "What starts prefetching: with `sequence` a miss whose preceding page is in the "
                                      "page cache, and with `miss` any miss.");

  [[nodiscard]] bool is_in_hbm() const { return attachment == "cached"; }
  [[nodiscard]] double bytes() const { return (is_in_hbm() ? cache : buffer) * mib; }
};

struct FastSettings {
  Section in;
  std::string check =
      in.choice("check", {"sample", "all"},
                "Which requests the reference model also serves, to state the error of the fast and hybrid modes: the "
                "first ones and later samples, or all, which takes longer than the reference mode alone.");
};

struct HybridSettings {
  Section in;
  int window =
      in.integer("window", "requests", {1, 1 << 20},
                 "Consecutive requests in each sample on which the reference model checks or fits the fast one.");
  double sample_rate = in.number("sample_rate", "", {0, 1},
                                 "The share of all requests on which the reference model checks or fits the fast one. "
                                 "The first sample is always taken.");
};

/// A flash profile. It never changes during a run.
struct Settings {
  Section in;
  std::string name = in.text("name", "What results call this profile.");
  bool validated = in.flag("validated", "Whether the profile was checked against a real device.");
  GeometrySettings geometry{in.section("geometry")};
  TimingSettings timing{in.section("timing")};
  CommandSettings command{in.section("command")};
  ChannelSettings channel{in.section("channel")};
  QueueSettings queue{in.section("queue")};
  FtlSettings mapping{in.section("mapping")};
  GcSettings gc{in.section("gc")};
  SequentialSettings sequential{in.section("sequential")};
  EnergySettings energy{in.section("energy")};
  ThermalSettings thermal{in.section("thermal")};
  RetentionSettings retention{in.section("retention")};
  WearSettings wear{in.section("wear")};
  PageCacheSettings front_end{in.section("front_end")};
  FastSettings fast{in.section("fast")};
  HybridSettings hybrid{in.section("hybrid")};

  /// The pages that the page cache holds.
  [[nodiscard]] std::uint64_t frames() const;
  [[nodiscard]] std::unique_ptr<FlashPrefetcher> make_prefetcher() const;
  /// Garbage collection starts when a plane has fewer free blocks.
  [[nodiscard]] int gc_free_blocks() const;
  /// The blocks of a plane that can hold the host's data.
  [[nodiscard]] std::int64_t usable_blocks_per_plane() const {
    return geometry.blocks_per_plane() + (mapping.kind == "page" ? mapping.spare_blocks - mapping.table_blocks : 0);
  }
};

/// The `place` of a value that nobody gave, and that follows the values from which it comes.
inline constexpr std::string_view derived_place = "derived";

/// Throws `InputError` if a value is unknown or out of range, or if values contradict each other.
Settings make_settings(GivenValues values);

}  // namespace warpstack::flash
