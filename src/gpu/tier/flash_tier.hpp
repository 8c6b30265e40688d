#pragma once

#include <functional>
#include <vector>

#include "engine/inbox.hpp"
#include "flash/assessment.hpp"
#include "flash/device.hpp"
#include "flash/page_cache/page_cache.hpp"
#include "gpu/common/memory_tier.hpp"
#include "gpu/common/statistics.hpp"
#include "gpu/config/address_decoder.hpp"
#include "gpu/tier/placement.hpp"

namespace warpstack::gpu {

/// Puts part of a program's memory in flash.
struct FlashOptions {
  const flash::Settings& settings;
  flash::Mode mode = flash::Mode::reference;
  std::vector<flash::PlaceRule> rules;
  /// If set, hears of each request that reaches the flash, in order of arrival.
  std::function<void(const flash::Request&)> on_request;
  /// `run::simulate` then does not run the trace again with all in HBM.
  bool skips_baseline = false;
  MatrixLayouts layouts;

  [[nodiscard]] FlashPlacement placement_of(std::span<const trace::Command> commands) const {
    return {commands, rules, static_cast<std::uint64_t>(settings.geometry.page_bytes), layouts};
  }
};

/// What a run did with its flash.
struct FlashRun {
  std::vector<PlacedRange> placed;
  flash::Assessment assessment;
  /// The time spent on programming what was still dirty at the end, or in a cold run at the end of each kernel.
  Time write_back{};
};

/// High-Bandwidth Flash behind L2. Slices send it their misses and write-backs of placed lines in place of DRAM, and it
/// hands them to the flash's page cache. If that lies in HBM, the data then comes through DRAM after all, and if it
/// lies behind HBM, across DRAM's bus.
///
/// It outlives the GPUs of a cold run, so that wear and temperature carry on.
class FlashTier final : public MemoryTier {
 public:
  /// The chosen memory must fit, as `run::plan_memory` tells.
  FlashTier(const FlashOptions& options, std::span<const trace::Command> commands, const Settings& machine);

  FlashPlacement& placement() { return placement_; }
  /// Connects a new GPU, whose time starts at `epoch`, to empty buffers.
  void attach(Time epoch);
  void name_kernel(KernelSlot slot, std::uint64_t id) { kernels_[slot] = {.kernel = id, .launch = ++launches_}; }
  void set_chip_temperature(double celsius) { device_.set_gpu_temperature(celsius); }

  [[nodiscard]] bool holds(LineAddress line) const override { return placement_.holds(line); }
  [[nodiscard]] Counter counter_of(const Packet& request) const override {
    return request.type == RequestType::write ? Counter::flash_write_sectors : Counter::flash_read_sectors;
  }
  void receive(const Packet& request) override { inbox_.push(request); }
  void run_until(Time end) override;
  [[nodiscard]] Time next_event() const override;

  /// Ends the GPU's part in the run at `now`. Programs `dirty_lines` from L2 and all else that has changed, and
  /// returns how much longer that takes.
  Time write_back(std::vector<Packet> dirty_lines, Time now);

  FlashRun assess(Time duration);

  void serialize(auto& archive) {
    archive(outbox, placement_, device_, page_cache_, inbox_, accesses_, epoch_, window_end_, latest_kernel_, kernels_,
            launches_, write_back_);
  }

 private:
  struct Access {
    Packet packet;
    Time epoch{};

    void serialize(auto& archive) { archive(packet, epoch); }
  };

  void submit(const Packet& packet);
  void answer(const flash::Completion& completion);
  /// A page that is read into the cache, or written back from it, passes through DRAM.
  void move_through_cache(const flash::Request& request);

  const flash::Settings& settings_;
  /// How data goes on to L2.
  Route route_;
  AddressDecoder decoder_;
  FlashPlacement placement_;
  std::vector<PlacedRange> placed_;
  flash::Device device_;
  flash::PageCache page_cache_;
  Inbox<Packet> inbox_;
  Pool<Access> accesses_;
  std::vector<Packet> due_;
  Time epoch_{};
  Time window_end_{};
  KernelSlot latest_kernel_ = 0;
  std::array<Requester, kernel_slots> kernels_{};
  std::uint64_t launches_ = 0;
  Time write_back_{};
};

}  // namespace warpstack::gpu
