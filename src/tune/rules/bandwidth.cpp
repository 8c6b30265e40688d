// What limits traffic between SMs, L2 and DRAM, from bandwidth.cu and atomics.cu.

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "gpu/common/packet.hpp"
#include "tune/rules.hpp"
#include "tune/synthetic_trace.hpp"

namespace warpstack::tune {
namespace {

constexpr int warps_per_sm = 32;
constexpr int lane_bytes = 16;
constexpr int warp_bytes = lane_bytes * trace::warp_size;
constexpr int accesses_per_round = 4;

double l2_bandwidth(Card& card, std::string_view name) { return card.value("l2_bandwidth", name, "bytes/cycle"); }

std::int64_t largest_gpc(const Card& card) { return *std::ranges::max_element(card.machine.gpc_sizes); }
double per_l2_cycle(const Card& card, double per_sm_cycle) {
  return per_sm_cycle * card.machine.sm.clock / card.machine.l2.clock;
}

/// The SMs of the largest GPC write more than its link carries.
double gpc_request_width(Card& card) {
  const std::string name = fmt::format("write gpc_of_{} sectors=4", largest_gpc(card));
  return per_l2_cycle(card, l2_bandwidth(card, name));
}

/// All SMs read equally much, so the largest GPC takes longest. Reading in order would crowd some slices.
double gpc_reply_width(Card& card) {
  const double share = static_cast<double>(largest_gpc(card)) / card.machine.sms();
  return per_l2_cycle(card, share * card.value("l2_footprint", "read random mib=16", "bytes/cycle"));
}

/// Every SM goes round data of its own, which stays in L2. The slices set the pace.
double simulated_writes(const gpu::Settings& machine) {
  const auto round = [](WarpCode& code, int warp, int) {
    for (int n = 0; n < accesses_per_round; ++n) {
      const Address address = synthetic_memory + static_cast<Address>(warp * accesses_per_round + n) * warp_bytes;
      code.access("STG.E.128.STRONG.GPU R2 R4", address, lane_bytes);
    }
  };
  const double bytes = 1.0 * machine.sms() * warps_per_sm * accesses_per_round * warp_bytes;
  return bytes / cycles_per_round(machine, round, {.ctas = machine.sms(), .warps = warps_per_sm}, 1);
}

/// All SMs add to one line, so its slice sets the pace. Those of the far partition alone would time the fabric.
Rule hot_atomics(const char* key, const char* name, const char* instruction, int lane_stride) {
  const auto round = [=](WarpCode& code, int, int) { code.access(instruction, synthetic_memory, lane_stride); };
  return {.key = key,
          .measured =
              [=](Card& card) {
                return card.value("atomic_rate", fmt::format("{} sms={}", name, card.machine.sms()),
                                  "cycles/instruction");
              },
          .simulated =
              [=](const gpu::Settings& machine) {
                const Shape shape{.ctas = machine.sms(), .warps = 2};
                return cycles_per_round(machine, round, shape) / (shape.ctas * shape.warps);
              },
          .unit = "cycles/instruction",
          .step = 0.01,
          .tolerance = 0.005};
}

/// One SM reads whole lines from DRAM, and never waits for one.
double simulated_reads_in_flight(const gpu::Settings& machine) {
  std::mt19937_64 random;
  const auto round = [&](WarpCode& code, int, int) {
    code.access("R4 = LDG.E.STRONG.GPU R2", synthetic_memory + random() % (32 * mib) * line_bytes, gpu::word_bytes);
  };
  return warps_per_sm * line_bytes / cycles_per_round(machine, round, {.warps = warps_per_sm}, 256);
}

double dirty_ways(Card& card) {
  const gpu::L2Settings& l2 = card.machine.l2;
  return l2.ways * card.value("dirty_data", "left_by_writes", "KiB") / (l2.slices * l2.slice_size);
}

/// Each lane reads a sector of its own, far from all others, so nearly every read opens a row. Channels do not affect
/// each other, so a few of them, with their share of the SMs, stand for the chip and can run through many refreshes.
double simulated_scattered_reads(const gpu::Settings& machine) {
  gpu::Settings part = machine;
  part.l2.slices = std::min(4, machine.l2.slices);
  part.dram.channels = std::max(1, machine.dram.channels * part.l2.slices / machine.l2.slices);
  const double parts = static_cast<double>(machine.l2.slices) / part.l2.slices;
  const Shape shape{.ctas = static_cast<int>(std::ceil(machine.sms() / parts)), .warps = 16};
  std::mt19937_64 random;
  const auto any_line = [&](std::int64_t bytes) { return random() % (bytes / line_bytes) * line_bytes; };
  const auto round = [&](WarpCode& code, int, int) {
    const Address base = synthetic_memory + any_line(4096 * mib);
    code.access("R4 = LDG.E.STRONG.GPU R2", base, static_cast<std::int64_t>(any_line(256 * mib)));
  };
  const double bytes = 1.0 * shape.ctas * shape.warps * trace::warp_size * sector_bytes;
  return parts * bytes / cycles_per_round(part, round, shape);
}

}  // namespace

Rules bandwidth_rules() {
  return {
      as_measured("interconnect.sm_request_width", "l2_bandwidth", "write sm sectors=4", "bytes/cycle"),
      {.key = "interconnect.sm_request_rate",
       .read = [](Card& card) { return l2_bandwidth(card, "read sm sectors=1") / sector_bytes; },
       .step = 0.05},
      as_measured("interconnect.sm_reply_width", "l2_bandwidth", "read sm sectors=4", "bytes/cycle"),
      {.key = "interconnect.gpc_request_width", .read = gpc_request_width},
      {.key = "interconnect.gpc_reply_width", .read = gpc_reply_width},
      {.key = "l2.write_width",
       .measured = [](Card& card) { return l2_bandwidth(card, "write all sectors=4"); },
       .simulated = simulated_writes,
       .unit = "bytes/cycle",
       .step = 0.5,
       .tolerance = 0.01},
      hot_atomics("l2.atomic_interval", "red.u32 one_line", "REDG.E.ADD.STRONG.GPU R2 R4", 4),
      hot_atomics("l2.float_atomic_latency", "red.f32 one_word", "REDG.E.ADD.F32.STRONG.GPU R2 R4", 0),
      {.key = "l2.dirty_ways", .read = dirty_ways},
      {.key = "l1.read_credits",
       .measured = [](Card& card) { return card.value("sm_in_flight", "shared_kib=0 sectors=4", "bytes/cycle"); },
       .simulated = simulated_reads_in_flight,
       .unit = "bytes/cycle",
       .step = 8,
       .tolerance = 0.01},
      {.key = "dram.activate_gap",
       .measured = [](Card& card) { return card.value("dram_bandwidth", "read random sectors=1", "bytes/cycle"); },
       .simulated = simulated_scattered_reads,
       .unit = "bytes/cycle",
       .step = 0.1,
       .tolerance = 0.01},
  };
}

}  // namespace warpstack::tune
