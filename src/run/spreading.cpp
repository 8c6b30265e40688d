#include "run/spreading.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "base/error.hpp"
#include "base/lists.hpp"
#include "gpu/decode/occupancy.hpp"
#include "run/grid_sizing.hpp"
#include "run/tile_queue.hpp"
#include "run/traced_card.hpp"
#include "trace/launch_classes.hpp"
#include "trace/launches.hpp"

namespace warpstack::run {
namespace {

/// Such as `kernels 1,4-6`, as `--kernel` takes them.
std::string name_kernels(const std::set<std::uint64_t>& ids) {
  std::vector<std::pair<std::uint64_t, std::uint64_t>> ranges;
  for (const std::uint64_t id : ids) {
    if (ranges.empty() || ranges.back().second + 1 != id) ranges.emplace_back(id, id);
    ranges.back().second = id;
  }
  const auto spelled = [](const auto& range) {
    return range.first == range.second ? fmt::to_string(range.first) : fmt::format("{}-{}", range.first, range.second);
  };
  return (ids.size() == 1 ? "kernel " : "kernels ") + joined(ranges, ",", spelled);
}

/// The card that grids may have been sized for.
struct SizingCard {
  /// The built-in machine that says what one of its SMs holds.
  gpu::Settings nearest;
  /// 0 if nothing is known.
  int sms = 0;
  bool is_assumed = false;
};

/// A trace that names none is taken to be from the built-in machine that runs the same code, if there is one.
SizingCard sizing_card_of(const trace::Trace& trace) {
  if (const std::optional<trace::Device> named = traced_card(trace))
    return {nearest_machine(named->architecture, named->l2_bytes), static_cast<int>(named->sms)};
  const std::uint32_t architecture = trace::latest_architecture_in(trace);
  gpu::Settings nearest = nearest_machine(architecture, 0);
  const int sms = std::cmp_equal(nearest.architecture, architecture) ? nearest.sms() : 0;
  return {std::move(nearest), sms, true};
}

/// Fewer SMs first take up the time that the traced ones left idle. More SMs are taken to leave the same share idle,
/// unless there was too little work for even half of the card.
double speed_for(const GridLoad& load, double traced_sms, double sms) {
  if (sms < traced_sms) return std::min(1.0, sms / load.busy_sms);
  return 2 * load.busy_sms > traced_sms ? sms / traced_sms : 1;
}

/// How many of a kernel's clusters the machine holds at once.
std::int64_t resident_clusters(const trace::Kernel& kernel, const gpu::Settings& machine) {
  const auto cluster = static_cast<std::int64_t>(kernel.cluster.volume());
  const std::int64_t ctas_per_sm = gpu::occupancy_of(kernel, machine).ctas_per_sm;
  std::vector<int> usable_sms = machine.gpc_sizes;
  if (cluster > 2) usable_sms.front() -= machine.loose_sms();
  std::int64_t clusters = 0;
  for (const int sms : usable_sms) clusters += sms * ctas_per_sm / cluster;
  return clusters;
}

class Spreader {
 public:
  Spreader(const trace::Trace& trace, const gpu::Settings& machine, bool as_traced)
      : trace_(trace), machine_(machine), as_traced_(as_traced), card_(sizing_card_of(trace)) {}

  std::optional<trace::Spread> spread_of(std::size_t command) {
    const trace::Kernel& kernel = trace_.kernel_at(command);
    if (card_.sms == 0 || card_.sms == machine_.sms() || kernel.traced_ctas == 0) return std::nullopt;
    // A model launches the same work in each of its layers.
    const auto [known, is_new] =
        plans_.try_emplace(fmt::format("{} {} {} {}", kernel.context_sms.value_or(0), kernel.cooperative,
                                       kernel.warp_instructions, trace::shape_of(kernel)));
    if (is_new) known->second = as_traced_ ? plan_for_queue(command) : plan_for(command);
    if (!known->second.remark.empty()) remarks_[known->second.remark].insert(kernel.id);
    return known->second.spread;
  }

  void add_warnings(std::vector<std::string>& warnings) const {
    for (const auto& [remark, ids] : remarks_)
      warnings.push_back(fmt::format("the work of {} {}", name_kernels(ids), remark));
  }

 private:
  struct Plan {
    std::optional<trace::Spread> spread;
    /// Ends a sentence about its work. It is empty for an ordinary grid.
    std::string remark;
  };

  [[nodiscard]] TracedSms traced_sms_of(const trace::Kernel& kernel) const {
    const std::uint64_t count = std::max(kernel.context_sms.value_or(card_.sms), 1U);
    try {
      return {count, static_cast<std::uint64_t>(gpu::occupancy_of(kernel, card_.nearest).ctas_per_sm)};
    } catch (const InputError&) {
      // The card's SMs were larger than those of any built-in machine.
      return {count, 1};
    }
  }

  [[nodiscard]] Plan plan_for(std::size_t command) const {
    const trace::Kernel& kernel = trace_.kernel_at(command);
    const auto ctas = static_cast<std::int64_t>(kernel.grid.volume());
    const std::int64_t ctas_per_sm = gpu::occupancy_of(kernel, machine_).ctas_per_sm;
    const TracedSms traced = traced_sms_of(kernel);
    // The CTAs of a cooperative launch wait for each other, so all of them need room at once.
    const std::int64_t least_sms = kernel.cooperative ? divide_up(ctas, ctas_per_sm) : 0;
    const bool is_too_large = least_sms > machine_.sms() && std::cmp_less_equal(ctas, traced.wave());
    const GridSizing sizing = is_too_large ? GridSizing::sized : sizing_of(trace_, command, traced);
    if (sizing == GridSizing::ordinary) return {};

    const std::string card =
        fmt::format("{} SMs{}", traced.count, card_.is_assumed ? " (assumed, as the trace names no card)" : "");
    if (const std::string_view obstacle = obstacle_to(kernel, sizing); !obstacle.empty())
      return {.remark = fmt::format("may have been divided for {}, but is not spread: {}", card, obstacle)};

    const GridLoad load = load_of(trace_, command, traced);
    return {trace::Spread{.stand_ins = static_cast<int>(std::max(least_sms, std::min<std::int64_t>(ctas, card_.sms))),
                          .speed = speed_for(load, card_.sms, machine_.sms()),
                          .start_up = load.start_up},
            fmt::format("was divided for {}, so it is spread evenly over {}; --as-traced prevents that", card,
                        machine_.sms())};
  }

  /// The trace cannot give a CTA other tiles than it drew, so the stand-ins take as long as the queue would.
  [[nodiscard]] Plan plan_for_queue(std::size_t command) const {
    const trace::Kernel& kernel = trace_.kernel_at(command);
    const TracedSms traced = traced_sms_of(kernel);
    const std::uint64_t ctas = kernel.grid.volume();
    const std::int64_t resident = resident_clusters(kernel, machine_);
    const bool loses_its_wave = ctas <= traced.wave() && std::cmp_less(resident, ctas / kernel.cluster.volume());
    if (!loses_its_wave || kernel.cooperative || !obstacle_to(kernel, GridSizing::sized).empty()) return {};
    const std::optional<TileQueue> queue = tile_queue_of(trace_, command);
    if (!queue) return {};

    const GridLoad load = load_of(trace_, command, traced);
    const auto stand_ins = static_cast<int>(std::min(ctas, traced.count));
    const double traced_turns =
        static_cast<double>(queue->tiles) / static_cast<double>(queue->workers) * stand_ins / load.busy_sms;
    return {trace::Spread{stand_ins, traced_turns / static_cast<double>(queue->turns_with(resident)), load.start_up},
            "comes from a queue of tiles, so it is timed as if the CTAs that start first emptied the queue"};
  }

  [[nodiscard]] std::string_view obstacle_to(const trace::Kernel& kernel, GridSizing sizing) const {
    if (has_green_contexts_) return "the program uses green contexts";
    if (kernel.cancelled_ctas > 0) return "it uses cluster launch control";
    if (kernel.traced_ctas < kernel.grid.volume()) return "the trace lacks some CTAs";
    return sizing == GridSizing::doubtful ? "the problem's size may have set the grid" : "";
  }

  const trace::Trace& trace_;
  const gpu::Settings& machine_;
  bool as_traced_;
  SizingCard card_;
  bool has_green_contexts_ = std::ranges::any_of(
      trace::launches_in(trace_), [](const auto& launch) { return launch.second.context_sms.has_value(); });
  std::map<std::string, Plan> plans_;
  /// The ids of the kernels that each is about. Those that were spread come first.
  std::map<std::string, std::set<std::uint64_t>, std::greater<>> remarks_;
};

}  // namespace

trace::Trace spread_grids(const trace::Trace& trace, const gpu::Settings& machine, std::vector<std::string>& warnings,
                          bool as_traced) {
  Spreader spreader(trace, machine, as_traced);
  trace::Trace spread = trace.without_commands();
  for (std::size_t position = 0; position < trace.commands().size(); ++position) {
    const trace::Command& command = trace.commands()[position];
    trace::Trace::Body body = trace.body_of(position);
    if (std::holds_alternative<trace::Kernel>(command.action)) body.alteration.spread = spreader.spread_of(position);
    spread.add(command, std::move(body));
  }
  spreader.add_warnings(warnings);
  return spread;
}

}  // namespace warpstack::run
