// L1 hits, shared memory and constant loads, from load_store.cu and l1_policy.cu.

#include <array>

#include "tune/rules.hpp"
#include "tune/synthetic_trace.hpp"

namespace warpstack::tune {
namespace {

double link_of(Card& card, const char* name) { return card.cycles("lsu_latency", name); }
double rate_of(Card& card, const char* name) { return card.value("lsu_rate", name, "cycles/instruction"); }

/// load_store.cu's chain: each load's result goes through a LOP3 into the next address, and a round starts by asking
/// whether to read the clock.
Rule chain_of_loads(const char* key, const char* name, const std::function<void(WarpCode&)>& load) {
  constexpr int links = 8;
  const auto round = [=](WarpCode& code, int, int) {
    code.op("ISETP.NE R3").skip("R8 = SEL R8").skip("R12 = CS2R.32");
    for (int link = 0; link < links; ++link) {
      load(code);
      if (link == 0) code.op("R3 = VIADD R3").op("ISETP.NE R3");
      code.op("R2 = LOP3.LUT R5 R2");
    }
  };
  return {.key = key,
          .measured = [=](Card& card) { return link_of(card, name); },
          .simulated = [=](const gpu::Settings& machine) { return cycles_per_round(machine, round) / links; }};
}

double l1_latency(Card& card) {
  return card.cycles("l1_after_store", "after_load wait=2000") -
         card.cycles("stamp_overhead", "between_guarded_stamps");
}

/// The least that a working set must stay below the nominal size for every line to hit.
double reserved_kib(Card& card) {
  constexpr std::array spare_kib{24, 16, 12, 8, 4, 0};
  const std::vector<double>& hits =
      card.series("l1_capacity", "kib=248 stride=128 hits_at_-24;-16;-12;-8;-4;0;+8;+32", "%", spare_kib.size());
  std::size_t fitting = 0;
  while (fitting < spare_kib.size() && hits[fitting] >= 100) ++fitting;
  if (fitting == 0) throw Unusable("{} shows no size at which every line hits", card.rows_read());
  return spare_kib[fitting - 1];
}

/// The window ends between the longest pause after which two stores still count as one, and the next that was tried.
double write_merge_window(Card& card) {
  constexpr std::array fmas{0, 2, 4, 8, 16, 32};
  const std::vector<double>& sectors =
      card.series("l1_write_merge", "halves fmas_between=0;2;4;8;16;32", "sectors", fmas.size());
  std::size_t merged = 1;
  while (merged < fmas.size() && sectors[merged] < 1.5 * sectors.front()) ++merged;
  if (merged == fmas.size()) throw Unusable("{} shows no pause that parts two stores", card.rows_read());
  return card.machine.pipes.fp32.latency * (fmas[merged - 1] + fmas[merged]) / 2.0;
}

}  // namespace

Rules load_store_rules() {
  return {
      {.key = "l1.latency", .read = l1_latency},
      {.key = "l1.write_merge_window", .read = write_merge_window},
      {.key = "l1.reserved", .read = reserved_kib},
      // With all lanes in one bank there are 31 more passes.
      {.key = "l1.pass_latency",
       .read = [](Card& card) { return (link_of(card, "LDS_32 stride=128") - link_of(card, "LDS_32 stride=4")) / 31; }},
      // Each lane has a line and a bank of its own, so only the tags hold the load up.
      {.key = "l1.lookups", .read = [](Card& card) { return 32 / rate_of(card, "LDG_32 stride=4100 warps=32"); }},
      chain_of_loads("shared.latency", "LDS_32 stride=4", [](WarpCode& code) { code.access("R5 = LDS R2", 0, 4); }),
      {.key = "shared.atomic_passes", .read = [](Card& card) { return rate_of(card, "ATOMS_ADD stride=4 warps=32"); }},
      chain_of_loads("pipes.constant_load.latency", "LDC stride=0", [](WarpCode& code) { code.op("R5 = LDC R2"); }),
      {.key = "pipes.constant_load.interval",
       .read = [](Card& card) { return whole_cycles(rate_of(card, "LDC stride=0 warps=32")); }},
  };
}

}  // namespace warpstack::tune
