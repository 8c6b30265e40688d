// Arithmetic pipes and tensor cores, from pipes.cu and wgmma.cu.

#include <cmath>

#include "tune/rules.hpp"

namespace warpstack::tune {
namespace {

double latency_of(Card& card, const char* operation) { return whole_cycles(card.cycles("pipe_latency", operation)); }
double interval_of(Card& card, const char* operation) { return whole_cycles(card.cycles("pipe_interval", operation)); }

Rule pipe_latency(const std::string& pipe, const char* operation) {
  return {.key = "pipes." + pipe + ".latency", .read = [=](Card& card) { return latency_of(card, operation); }};
}

Rule pipe_interval(const std::string& pipe, const char* operation) {
  return {.key = "pipes." + pipe + ".interval", .read = [=](Card& card) { return interval_of(card, operation); }};
}

/// The result changes pipes twice: VIADD runs beside the integer multiplies.
double bypass_latency(Card& card) {
  return (latency_of(card, "VIADD_LOP3") - latency_of(card, "IMAD") - latency_of(card, "SHF")) / 2;
}

/// The compiler moves REDUX's uniform result to a register with an IMAD.
double cross_lane_latency(Card& card) { return latency_of(card, "REDUX_LOP3") - latency_of(card, "VIADD_LOP3"); }

/// Rounded up, since the model rounds an instruction's interval up.
double mma_rate(Card& card) { return std::ceil(16 * 8 * 16 / interval_of(card, "HMMA_16816")); }

/// Before Hopper there is only the smallest shape.
double fp64_mma_rate(Card& card) {
  const bool has_large = card.machine.architecture >= 90;
  return has_large ? 16 * 8 * 16 / interval_of(card, "DMMA_16816") : 8 * 8 * 4 / interval_of(card, "DMMA_884");
}

/// Each of four sub-cores does a quarter.
double warpgroup_rate(Card& card) {
  return 64 * 256 * 16 / (4 * std::round(card.cycles("wgmma_interval", "f16 ss n=256 warpgroups=1")));
}

}  // namespace

// Two chains do not isolate a latency, and have no rule. The compiler alternates HFMA2 with HFMA2.MMA, which takes
// longer. And IMAD_WIDE feeds both halves of its result to the next multiply, which takes longer than using an address.
Rules pipe_rules() {
  return {
      pipe_latency("fp32", "FFMA"),
      // FFMA reads three registers and waits for their banks.
      {.key = "pipes.fp32.interval",
       .read = [](Card& card) { return interval_of(card, "FADD") * card.machine.pipes.fp32_pipes; }},
      pipe_interval("fp16", "HFMA2"),
      pipe_latency("integer", "SHF"),
      pipe_interval("integer", "SHF"),
      pipe_latency("integer_multiply", "IMAD"),
      pipe_interval("integer_multiply", "IMAD"),
      pipe_interval("wide_multiply", "IMAD_WIDE"),
      pipe_latency("fp64", "DFMA"),
      pipe_interval("fp64", "DFMA"),
      pipe_latency("special_function", "MUFU_EX2"),
      pipe_interval("special_function", "MUFU_EX2"),
      pipe_latency("conversion", "F2I"),
      pipe_interval("conversion", "F2I"),
      pipe_interval("uniform", "ULOP3_or_UIADD3"),
      // The four sub-cores take turns.
      {.key = "pipes.special_register.interval", .read = [](Card& card) { return interval_of(card, "S2R_IMAD") / 4; }},
      {.key = "pipes.cross_lane.latency", .read = cross_lane_latency},
      pipe_interval("cross_lane", "REDUX_LOP3"),
      {.key = "sm.bypass_latency", .read = bypass_latency},
      {.key = "sm.guard_latency",
       .read = [](Card& card) { return latency_of(card, "ISETP_VOTE") - 2 * latency_of(card, "SHF"); }},
      {.key = "tensor.mma_rate", .read = mma_rate},
      {.key = "tensor.latency",
       .read = [](Card& card) { return latency_of(card, "HMMA_16816") - interval_of(card, "HMMA_16816"); }},
      {.key = "tensor.fp64_rate", .read = fp64_mma_rate},
      {.key = "tensor.fp64_rows",
       .read = [](Card& card) { return interval_of(card, "DMMA_884") * card.machine.tensor.fp64_rate / (8 * 4); }},
      {.key = "tensor.warpgroup_rate", .read = warpgroup_rate},
  };
}

}  // namespace warpstack::tune
