#include "run/memory_plan.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "base/error.hpp"
#include "base/text_table.hpp"
#include "gpu/config/machines.hpp"
#include "run/address_set.hpp"
#include "run/matrix_rows.hpp"
#include "run/memory_use.hpp"
#include "run/traced_card.hpp"
#include "trace/launches.hpp"

namespace warpstack::run {
namespace {

[[noreturn]] void refuse_idle_rule(const flash::PlaceRule& rule, std::span<const trace::Command> commands) {
  std::uint64_t allocations = 0;
  std::string example;
  for (const trace::Command& command : commands) {
    const auto& allocation = std::get<trace::Allocation>(command.action);
    allocations += allocation.kind == trace::Allocation::Kind::allocate ? 1 : 0;
    if (example.empty()) example = allocation.name;
  }
  throw InputError("'{}' places nothing: the trace has {} and {}", rule.text, counted(allocations, "allocation"),
                   example.empty() ? "names no tensors" : "tensors such as '" + example + "'");
}

/// Works out the shares of the rules that fill HBM first, and what then lies where.
class FlashPlanner {
 public:
  FlashPlanner(std::span<const MemoryUse> gpus, gpu::FlashOptions options)
      : gpus_(gpus), options_(std::move(options)) {}

  void complete(MemoryPlan& plan) {
    fill_hbm(plan.hbm.capacity);
    plan.hbm.bytes = hbm_bytes();
    plan.flash.capacity = options_.settings.geometry.total_bytes();
    plan.rules = options_.rules;
    for (const flash::PlaceRule& rule : plan.rules) plan.parts.push_back({rule.text});
    for (const MemoryUse& gpu : gpus_) note(gpu.split_by(options_).placement, plan);
    for (flash::PlaceRule& rule : plan.rules) {
      if (!rule.is_planned) refuse_idle_rule(rule, gpus_.front().allocations());
    }
  }

 private:
  [[nodiscard]] std::uint64_t hbm_bytes() const {
    std::uint64_t most = 0;
    for (const MemoryUse& gpu : gpus_) most = std::max(most, gpu.split_by(options_).hbm_bytes);
    const flash::PageCacheSettings& front_end = options_.settings.front_end;
    return most + (front_end.is_in_hbm() ? static_cast<std::uint64_t>(front_end.bytes()) : 0);
  }

  /// The rules start with all their data in flash, and take what room there is in order.
  void fill_hbm(std::uint64_t capacity) {
    constexpr int halvings = 20;
    bool is_full = false;
    for (flash::PlaceRule& rule : options_.rules) {
      if (!std::exchange(rule.fills_hbm_first, false) || is_full) continue;
      const auto fits_with = [&](double share) {
        rule.share = share;
        return hbm_bytes() <= capacity;
      };
      if (fits_with(0)) continue;
      is_full = true;
      double too_little = 0;
      double enough = 1;
      for (int n = 0; n < halvings; ++n) {
        const double middle = (too_little + enough) / 2;
        (fits_with(middle) ? enough : too_little) = middle;
      }
      rule.share = enough;
    }
  }

  static void note(const gpu::FlashPlacement& placement, MemoryPlan& plan) {
    plan.flash.bytes = std::max(plan.flash.bytes, placement.used_bytes());
    std::vector<AddressSet> in_hbm(plan.rules.size());
    std::vector<AddressSet> in_flash(plan.rules.size());
    for (const auto& [rule, address, bytes, kept] : placement.chosen()) {
      in_hbm[rule].add(address, kept);
      in_flash[rule].add(address + kept, bytes - kept);
    }
    for (std::size_t n = 0; n < plan.rules.size(); ++n) {
      plan.rules[n].is_planned |= placement.has_matched(n);
      plan.parts[n].hbm_bytes = std::max(plan.parts[n].hbm_bytes, in_hbm[n].bytes());
      plan.parts[n].flash_bytes = std::max(plan.parts[n].flash_bytes, in_flash[n].bytes());
    }
  }

  std::span<const MemoryUse> gpus_;
  gpu::FlashOptions options_;
};

std::string describe_need(const MemoryPlan::Tier& tier, std::string_view memory, std::string_view holder) {
  return fmt::format("the data needs {} of {}, and {} holds {}, which is {} short", describe_bytes(tier.bytes), memory,
                     holder, describe_bytes(tier.capacity), describe_bytes(tier.bytes - tier.capacity));
}

std::string shortfall_of(const MemoryPlan& plan, const gpu::Settings& machine, const gpu::FlashOptions* flash) {
  if (plan.hbm.bytes > plan.hbm.capacity) {
    const double gib = static_cast<double>(plan.hbm.bytes) / flash::bytes_per_gib + machine.dram.reserved;
    const bool has_cache = flash != nullptr && flash->settings.front_end.is_in_hbm();
    return fmt::format("{}; --set dram.stack_capacity={} lifts the limit at the same bandwidth, or {}",
                       describe_need(plan.hbm, has_cache ? "HBM with flash.front_end.cache" : "HBM", machine.name),
                       std::floor(gib / machine.dram.stacks) + 1,
                       flash == nullptr ? "--flash PROFILE --hbm-first RULE puts the rest in flash"
                                        : "a further --hbm-first RULE lets more go to flash");
  }
  if (flash == nullptr || plan.flash.bytes <= plan.flash.capacity) return {};
  const double gib = static_cast<double>(plan.flash.bytes) / flash::bytes_per_gib;
  return fmt::format(
      "{}; --set flash.geometry.capacity={} lifts the limit at the same bandwidth, or add flash.geometry.stacks",
      describe_need(plan.flash, "flash", flash->settings.name), std::ceil(gib / flash->settings.geometry.stacks));
}

std::uint64_t peak_of(std::span<const MemoryUse> gpus) {
  return std::ranges::max_element(gpus, {}, &MemoryUse::peak_bytes)->peak_bytes();
}

MemoryPlan plan_within(std::uint64_t capacity, std::span<const MemoryUse> gpus, const gpu::Settings& machine,
                       const gpu::FlashOptions* flash) {
  MemoryPlan plan{.hbm = {peak_of(gpus), capacity}, .total_bytes = peak_of(gpus)};
  if (flash != nullptr) FlashPlanner(gpus, *flash).complete(plan);
  plan.shortfall = shortfall_of(plan, machine, flash);
  return plan;
}

std::span<const flash::PlaceRule> rules_of(const gpu::FlashOptions* flash) {
  return flash == nullptr ? std::span<const flash::PlaceRule>() : flash->rules;
}

/// A capacity that is only inherited from a built-in machine says nothing about the card that a file describes.
bool has_own_capacity(const gpu::Settings& machine) {
  const auto is_set = [](const Parameter& parameter) {
    return (parameter.key.starts_with("dram.stack") || parameter.key == "dram.reserved") &&
           parameter.given.place.starts_with("--set");
  };
  const auto has_the_same = [&](const gpu::Settings& built_in) {
    return built_in.dram.capacity_bytes() == machine.dram.capacity_bytes();
  };
  return std::ranges::any_of(machine.in.declared(), is_set) ||
         std::ranges::none_of(gpu::built_in_settings(), has_the_same);
}

/// A machine that stands for the traced card holds what that card holds, and whatever really ran there.
std::uint64_t capacity_for(const trace::Trace& trace, const gpu::Settings& machine, std::uint64_t needed) {
  const std::uint64_t capacity = machine.dram.capacity_bytes();
  if (needed <= capacity || has_own_capacity(machine)) return capacity;
  const trace::Device card = trace.devices().empty() ? trace::Device{} : trace.devices().front();
  const bool is_another_card = card.architecture != 0 &&
                               std::ranges::count(gpu::built_in_machines(), machine.name) > 0 &&
                               nearest_machine(card.architecture, card.l2_bytes).name != machine.name;
  if (is_another_card) return capacity;
  const auto is_copy = [&](const auto& launch) {
    return trace.body_of(launch.first).alteration.relocation.offset != 0;
  };
  return std::max({capacity, card.memory_bytes, std::ranges::any_of(trace::launches_in(trace), is_copy) ? 0 : needed});
}

}  // namespace

void MemoryPlan::require_fit() const {
  if (!fits()) throw InputError("{}", shortfall);
}

double MemoryPlan::flash_share_of(const std::string& tensor) const {
  const auto rule = std::ranges::find_if(rules, [&](const flash::PlaceRule& one) { return one.chooses_name(tensor); });
  return rule == rules.end() ? 0 : rule->share;
}

MemoryPlan plan_memory(std::span<const TensorSize> tensors, const gpu::Settings& machine,
                       const gpu::FlashOptions* flash) {
  std::vector<trace::Command> commands;
  Address next = 0;
  for (const auto& [name, bytes] : tensors) {
    commands.push_back({trace::Allocation{trace::Allocation::Kind::tensor, next, bytes, name}});
    next += round_up<Address>(bytes, line_bytes);
  }
  const std::array gpus{MemoryUse(commands, 0, rules_of(flash))};
  return plan_within(machine.dram.capacity_bytes(), gpus, machine, flash);
}

MemoryPlan plan_memory(const trace::Trace& trace, const gpu::Settings& machine, const gpu::FlashOptions* flash) {
  std::set<std::uint32_t> devices;
  for (const trace::Command& command : trace.commands()) devices.insert(command.device);
  if (devices.empty()) devices.insert(0);
  std::vector<MemoryUse> gpus;
  gpus.reserve(devices.size());
  for (const std::uint32_t device : devices) gpus.emplace_back(trace.commands(), device, rules_of(flash));
  return plan_within(capacity_for(trace, machine, peak_of(gpus)), gpus, machine, flash);
}

PlannedMemory::PlannedMemory(const trace::Trace& trace, const gpu::Settings& machine, const gpu::FlashOptions* flash) {
  if (flash != nullptr) find_matrix_rows(trace, flash_.emplace(*flash));
  plan_ = plan_memory(trace, machine, this->flash());
  plan_.require_fit();
  if (flash_) flash_->rules = plan_.rules;
}

std::string describe_bytes(std::uint64_t bytes) {
  const auto amount = static_cast<double>(bytes);
  if (amount >= flash::bytes_per_gib) return fmt::format("{:.1f} GiB", amount / flash::bytes_per_gib);
  return amount >= mib ? fmt::format("{:.1f} MiB", amount / mib) : counted(bytes, "byte");
}

}  // namespace warpstack::run
