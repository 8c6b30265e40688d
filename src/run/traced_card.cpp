#include "run/traced_card.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <tuple>

#include "base/error.hpp"
#include "base/lists.hpp"
#include "gpu/config/machines.hpp"
#include "run/sampling/traits.hpp"
#include "trace/launches.hpp"
#include "trace/source.hpp"

namespace warpstack::run {
namespace {

struct KnownCard {
  /// As the driver gives it. Other boards with the same chip differ in their SMs, clocks or memory.
  std::string_view name;
  std::string_view machine;
};

constexpr std::array known_cards{KnownCard{"NVIDIA H100 80GB HBM3", "h100"},
                                 KnownCard{"NVIDIA H200", "h200"},
                                 KnownCard{"NVIDIA A100-SXM4-80GB", "a100"},
                                 KnownCard{"NVIDIA A100-SXM4-40GB", "a100-40gb"},
                                 KnownCard{"NVIDIA L40S", "l40s"},
                                 KnownCard{"NVIDIA B200", "b200"},
                                 KnownCard{"NVIDIA GeForce RTX 5090", "rtx5090"},
                                 KnownCard{"Tesla V100-SXM2-16GB", "v100"},
                                 KnownCard{"Tesla V100-SXM2-32GB", "v100"}};

std::string describe_devices(const std::vector<trace::Device>& devices) {
  return joined(devices, ", ", [](const trace::Device& one) { return fmt::format("{} ({})", one.number, one.name); });
}

MachineChoice machine_for_card(const trace::Device& card) {
  const auto* const known = std::ranges::find_if(known_cards, [&](const KnownCard& one) {
    // The executor gives a trace the name of its machine.
    return card.name == one.name || card.name == one.machine;
  });
  const gpu::Settings machine = known != known_cards.end() ? gpu::load_machine(known->machine)
                                                           : nearest_machine(card.architecture, card.l2_bytes);
  if (known != known_cards.end() && std::cmp_equal(machine.sms(), card.sms)) return {machine.name};
  if (std::cmp_not_equal(machine.architecture, card.architecture)) {
    throw InputError("the traced {} is sm_{}, and no built-in machine is; choose a machine with --gpu", card.name,
                     card.architecture);
  }
  return {machine.name,
          fmt::format("no built-in machine is the traced {} with {} SMs, so these are the figures of {} with {}; "
                      "--gpu chooses another machine, and 'warpstack tune' fits one to a card",
                      card.name, card.sms, machine.name, machine.sms())};
}

MachineChoice machine_for_code(std::uint32_t architecture) {
  if (architecture == 0 || architecture == 90) return {std::string(gpu::default_machine)};
  const std::string name = nearest_machine(architecture, 0).name;
  return {name,
          fmt::format("the trace names no card, so it runs on {}, the nearest to its sm_{}; --gpu chooses another",
                      name, architecture)};
}

}  // namespace

gpu::Settings nearest_machine(std::uint32_t architecture, std::uint64_t l2_bytes) {
  return *std::ranges::min_element(gpu::built_in_settings(), {}, [&](const gpu::Settings& machine) {
    const auto wanted = static_cast<int>(architecture);
    return std::tuple(std::abs(machine.architecture / 10 - wanted / 10), std::abs(machine.architecture - wanted),
                      l2_bytes == 0 ? 0 : std::abs(l2_bytes_of(machine) - static_cast<std::int64_t>(l2_bytes)));
  });
}

std::optional<trace::Device> traced_card(const trace::Trace& trace) {
  const std::vector<trace::Device> used = trace.devices_with_kernels();
  const auto differ = [](const trace::Device& a, const trace::Device& b) { return a.name != b.name || a.sms != b.sms; };
  if (std::ranges::adjacent_find(used, differ) == used.end())
    return used.empty() ? std::nullopt : std::optional(used.front());
  throw InputError("the trace has kernels on the GPUs {}, and those of a run are alike; choose one with --device N",
                   describe_devices(used));
}

trace::Trace on_devices(trace::Trace trace, std::optional<int> device) {
  if (!device) {
    const std::optional<trace::Device> card = traced_card(trace);
    return trace.devices().size() > 1 && trace.devices_with_kernels().size() == 1 ? trace.on_device(*card)
                                                                                  : std::move(trace);
  }
  if (trace.devices().empty()) throw InputError("--device needs a trace that names its GPUs, and this one names none");
  const std::vector<trace::Device> used = trace.devices_with_kernels();
  const auto chosen = std::ranges::find(used, static_cast<std::uint32_t>(*device), &trace::Device::number);
  if (chosen != used.end()) return trace.on_device(*chosen);
  throw InputError("--device {} ran none of these kernels; they ran on {}", *device,
                   used.empty() ? "no GPU" : describe_devices(used));
}

trace::Trace on_one_device(trace::Trace trace, std::optional<int> device) {
  trace::Trace chosen = on_devices(std::move(trace), device);
  const std::vector<trace::Device> used = chosen.devices_with_kernels();
  if (used.size() < 2) return chosen;
  throw InputError("the trace has kernels on the GPUs {}, and this is about one; choose it with --device N",
                   describe_devices(used));
}

MachineChoice machine_for(const std::filesystem::path& path, const trace::KernelFilter& keep,
                          std::optional<int> device) {
  if (trace::identify(path).kind == trace::Source::Kind::native) {
    const trace::Trace chosen = on_devices(trace::Trace::open(path, keep), device);
    if (const std::optional<trace::Device> card = traced_card(chosen)) return machine_for_card(*card);
    return machine_for_code(trace::latest_architecture_in(chosen));
  }
  std::uint32_t architecture = 0;
  // Only the kernels that are kept are parsed. Text names a card only if it was converted from a recording.
  const auto note_architecture = [&](const trace::Kernel& kernel) {
    if (keep(kernel)) architecture = std::max(architecture, kernel.architecture);
    return false;
  };
  const trace::Trace text = trace::Trace::open(path, note_architecture);
  return text.devices().empty() ? machine_for_code(architecture) : machine_for_card(text.devices().front());
}

}  // namespace warpstack::run
