// What the chip is made of: its clocks, its GPCs and its memory.

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "isa/generation.hpp"
#include "tune/rules.hpp"

namespace warpstack::tune {
namespace {

/// The SMs in each GPC, for each of the two partitions of L2.
std::array<std::vector<std::int64_t>, 2> gpcs_by_partition(Card& card) {
  const std::vector<double>& gpcs = card.series("gpc_map", "gpc_by_sm", "gpc");
  const std::vector<double>& partitions = card.series("l2_partitions", "partition_by_sm", "partition", gpcs.size());
  std::array<std::map<double, std::int64_t>, 2> counts;
  for (std::size_t sm = 0; sm < gpcs.size(); ++sm) ++counts[partitions[sm] == 0 ? 0 : 1][gpcs[sm]];
  std::array<std::vector<std::int64_t>, 2> sizes;
  for (const auto& [gpc, sms] : counts[0]) {
    if (counts[1].contains(gpc)) throw Unusable("{} put GPC {} in both partitions", card.rows_read(), gpc);
    sizes[0].push_back(sms);
  }
  for (const auto& [gpc, sms] : counts[1]) sizes[1].push_back(sms);
  return sizes;
}

/// A pair of SMs that no large cluster can use may show as a GPC of its own. It fills up the smallest real one.
void absorb_lone_pairs(std::vector<std::int64_t>& sizes) {
  constexpr std::int64_t pair = 2;
  std::ranges::sort(sizes);
  if (sizes.empty() || sizes.back() <= pair) return;
  const auto pairs = std::erase(sizes, pair);
  for (std::size_t n = 0; n < pairs; ++n) *std::ranges::min_element(sizes) += pair;
  std::ranges::sort(sizes);
}

/// The card's pairs of SMs, dealt out to as many GPCs as it takes with those of the base machine.
std::vector<std::int64_t> even_gpcs(Card& card) {
  constexpr std::int64_t most_sms = 1024;
  const auto sms = std::min(static_cast<std::int64_t>(card.value("card", "sms", "sms")), most_sms);
  std::vector<std::int64_t> base(card.machine.gpc_sizes.begin(), card.machine.gpc_sizes.end());
  if (sms == card.machine.sms()) return base;
  std::vector<std::int64_t> sizes(divide_up(sms, std::ranges::max(base)));
  for (std::int64_t sm = 0; sm < sms; ++sm) ++sizes[sm / 2 % std::ssize(sizes)];
  return sizes;
}

/// The model takes the first half of its GPCs, rounded up, to be at the first partition.
ParameterValue gpc_sizes(Card& card) {
  // The maps of GPCs and partitions rest on Hopper's latencies.
  if (std::cmp_not_equal(card.machine.architecture, isa::hopper.architecture)) return even_gpcs(card);
  auto sides = gpcs_by_partition(card);
  for (auto& sizes : sides) absorb_lone_pairs(sizes);
  if (sides[0].size() < sides[1].size()) std::swap(sides[0], sides[1]);
  if (sides[0].size() > sides[1].size() + 1) {
    throw Unusable("{} give one partition {} GPCs and the other {}", card.rows_read(), sides[0].size(),
                   sides[1].size());
  }
  sides[0].insert(sides[0].end(), sides[1].begin(), sides[1].end());
  return sides[0];
}

/// The timer that the clock is measured against may be a percent off.
double sm_clock(Card& card) {
  const double measured = card.value("sm_clock", "spinning", "MHz");
  if (!card.has("card", "highest_sm_clock")) return measured;
  return std::min(measured, card.value("card", "highest_sm_clock", "MHz"));
}

double dram_channels(Card& card) {
  const gpu::DramSettings& dram = card.machine.dram;
  return card.value("card", "memory_bus", "bits") / (dram.pseudo_channels * dram.bus_width);
}

/// As many for each channel as the base machine has.
double l2_slices(Card& card) { return dram_channels(card) * card.machine.l2.slices / card.machine.dram.channels; }

}  // namespace

Rules chip_rules() {
  return {
      {.key = "gpc_sizes", .read = gpc_sizes},
      {.key = "sm.clock", .read = sm_clock, .step = 5},
      as_measured("sm.warps", "card", "warps_per_sm", "warps"),
      as_measured("sm.ctas", "card", "ctas_per_sm", "ctas"),
      as_measured("sm.registers", "card", "registers_per_sm", "registers"),
      as_measured("l2.clock", "l2_clock", "spinning", "MHz", 5),
      {.key = "l2.slices", .read = l2_slices},
      {.key = "dram.channels", .read = dram_channels},
      {.key = "l2.slice_size",
       .read = [](Card& card) { return card.value("card", "l2_size", "KiB") / card.machine.l2.slices; }},
      as_measured("dram.clock", "card", "memory_clock", "MHz"),
  };
}

}  // namespace warpstack::tune
