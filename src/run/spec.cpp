#include "run/spec.hpp"

#include <algorithm>

#include "base/characters.hpp"
#include "base/error.hpp"
#include "base/process.hpp"
#include "run/coverage.hpp"
#include "run/spreading.hpp"
#include "trace/kernel_choice.hpp"
#include "trace/launches.hpp"
#include "trace/layer_number.hpp"
#include "trace/repeat.hpp"

namespace warpstack::run {
namespace {

gpu::WatchedWarp warp_from(const std::string& text) {
  const std::size_t colon = text.find(':');
  const auto cta = parse_number<std::uint64_t>(text.substr(0, colon));
  const auto warp = colon == std::string::npos ? 0 : parse_number<int>(text.substr(colon + 1));
  if (!cta || !warp || *warp < 0) throw InputError("--warp takes CTA:WARP, such as 0:3, not '{}'", text);
  return {.cta = *cta, .warp = *warp};
}

std::vector<flash::PlaceRule> place_rules_of(const RunSpec& spec) {
  std::vector<flash::PlaceRule> rules;
  for (const std::string& text : spec.hbm_first) {
    flash::PlaceRule& rule = rules.emplace_back(flash::PlaceRule::parse(text));
    if (rule.text != text) throw InputError("--hbm-first works out the share itself, so '{}' cannot have one", text);
    rule.fills_hbm_first = true;
  }
  std::ranges::transform(spec.place, std::back_inserter(rules), flash::PlaceRule::parse);
  return rules;
}

void check_flash_options(const RunSpec& spec) {
  for (const RunOption& option : run_options()) {
    if (option.needs_flash && spec.flash.empty() && !option.arguments_for(spec).empty())
      throw InputError("--{} needs --flash PROFILE", option.name);
  }
  if (spec.flash.empty() && !spec.overrides_under("flash.").empty())
    throw InputError("--set flash.KEY needs --flash PROFILE");
  if (!spec.flash.empty() && spec.place.empty() && spec.hbm_first.empty())
    throw InputError("--flash needs --place RULE or --hbm-first RULE, such as '*.weight' or 'size>=16MiB'");
  for (const flash::PlaceRule& rule : place_rules_of(spec)) {
    if (rule.kind != flash::PlaceRule::Kind::name && spec.repeat != 1) {
      throw InputError("with --repeat, --{} takes names of tensors; '{}' would miss the repeats",
                       rule.fills_hbm_first ? "hbm-first" : "place", rule.text);
    }
  }
}

}  // namespace

void RunSpec::check() const {
  if (sustained && full_clock) throw InputError("--sustained and --full-clock exclude each other");
  if (prefill && decode) throw InputError("--prefill and --decode need a trace each");
  if (repeat != 1 && loop != 1) throw InputError("--repeat and --loop cannot be combined");
  if (!source_folders.empty() && !source) throw InputError("--source-folder needs --source");
  if (!warps.empty() && perfetto.empty()) throw InputError("--warp needs --perfetto FILE");
  if (checkpoint_every && checkpoint.empty()) throw InputError("--checkpoint-every needs --checkpoint FILE");
  if (!dram_trace.empty() && !checkpoint.empty())
    throw InputError("a DRAM trace is written on the way, so its run cannot have checkpoints");
  if (!chakra.empty() && (cold || !kernels.empty()))
    throw InputError("--chakra needs the collectives, which --cold and --kernel leave out");
  check_flash_options(*this);
}

MachineChoice RunSpec::choose_machine() const {
  if (!gpu.empty()) return {gpu};
  trace::KernelChoice choice(kernels);
  const auto keep = [&](const trace::Kernel& kernel) { return kernels.empty() || choice.chooses(kernel); };
  return machine_for(trace, keep, device);
}

std::vector<std::string> RunSpec::machine_overrides() const {
  std::vector<std::string> own = overrides;
  std::erase_if(own, [&](const std::string& one) {
    return one.starts_with("power.") || (one.starts_with("flash.") && !flash.empty());
  });
  return own;
}

std::vector<std::string> RunSpec::overrides_under(std::string_view prefix) const {
  std::vector<std::string> own;
  for (const std::string& one : overrides) {
    if (one.starts_with(prefix)) own.push_back(one.substr(prefix.size()));
  }
  return own;
}

std::optional<flash::Profile> RunSpec::load_flash() const {
  if (flash.empty()) return std::nullopt;
  return flash::load_profile(flash, overrides_under("flash."));
}

power::Choice RunSpec::load_power(const gpu::Settings& machine) const {
  power::Choice choice = power::choose_model(machine, power, overrides_under("power."));
  choice.heats_flash = overrides_under("flash.thermal.gpu").empty();
  return choice;
}

/// A card answers its limit late. But figures per token are those of a step that repeats, and a limit that the user
/// gave is meant to act.
power::Throttling RunSpec::throttling(const power::Choice& chosen) const {
  if (sustained && !chosen.model) throw InputError("--sustained needs a power model: {}", chosen.why_none);
  if (full_clock) return power::Throttling::never;
  if (sustained || step() || chosen.has_own_limit) return power::Throttling::always;
  // Under a profiler, the card rests between kernels.
  return cold ? power::Throttling::never : power::Throttling::once_it_reacts;
}

gpu::Options RunSpec::options() const {
  gpu::Options options{.cold = cold,
                       .sample = sample,
                       .threads = threads.value_or(static_cast<int>(usable_cores())),
                       .adapts_threads = true,
                       .profiles_stalls = source};
  if (!launch.empty()) options.launch = launch == "graph" ? trace::LaunchKind::graph : trace::LaunchKind::stream;
  if (timeline || interval)
    options.timeline_interval = std::chrono::nanoseconds(interval.value_or(default_interval_ns));
  std::ranges::transform(warps, std::back_inserter(options.watched_warps), warp_from);
  return options;
}

gpu::FlashOptions RunSpec::flash_options(const flash::Settings& settings) const {
  gpu::FlashOptions options{.settings = settings,
                            .mode = flash_mode.empty() ? flash::Mode::reference : flash::mode_named(flash_mode),
                            .rules = place_rules_of(*this),
                            .skips_baseline = skip_baseline};
  const auto& orders = flash::MatrixLayout::order_names;
  if (const auto* order = std::ranges::find(orders, layout); order != orders.end())
    options.layouts.order = static_cast<flash::MatrixLayout::Order>(order - orders.begin());
  return options;
}

std::optional<ModelStep> RunSpec::step() const {
  if (prefill) return ModelStep{ModelStep::Kind::prefill, *prefill, *loop};
  if (decode) return ModelStep{ModelStep::Kind::decode, *decode, *loop};
  return std::nullopt;
}

trace::Trace RunSpec::workload(trace::Trace opened, const gpu::Settings& machine,
                               std::vector<std::string>& warnings) const {
  trace::Trace chosen = on_devices(std::move(opened), device);
  if (const std::string gaps = step() ? describe_gaps(chosen) : ""; !gaps.empty()) {
    throw InputError("{}: figures per token need the whole step, but {}{}", trace, gaps,
                     chosen.finished() ? "; trace it again, or leave such kernels out with --kernel" : "");
  }
  chosen = spread_grids(chosen, machine, warnings, as_traced);
  if (repeat == 1) return loop == 1 ? std::move(chosen) : trace::looped(chosen, *loop);
  if (chosen.devices_with_kernels().size() > 1)
    throw InputError("--repeat is for one GPU, and the trace has several; choose one to stand for all with --device N");
  const auto is_numbered = [](const auto& entry) { return trace::find_layer_number(entry.second.layer).has_value(); };
  if (std::ranges::none_of(trace::launches_in(chosen), is_numbered)) {
    if (step()) {
      throw InputError(
          "--repeat gives no figures per token here: no kernel is in a numbered layer, such as model.layers.0, so an "
          "embedding and a head would be repeated too. Record with warpstack.trace(model=...)");
    }
    warnings.emplace_back("no kernel is in a numbered layer, so --repeat repeats all of them");
  }
  return trace::repeat_layers(chosen, *repeat);
}

}  // namespace warpstack::run
