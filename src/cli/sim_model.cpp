#include "cli/sim_model.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "cli/output.hpp"
#include "gpu/tier/flash_tier.hpp"
#include "trace/layer_number.hpp"
#include "trace/repeat.hpp"

namespace warpstack::cli {
namespace {

bool is_in_numbered_layer(const trace::Command& command) {
  const auto* kernel = std::get_if<trace::Kernel>(&command.action);
  return kernel != nullptr && trace::find_layer_number(kernel->layer);
}

}  // namespace

void SimModelArguments::declare(Command& command) {
  constexpr int most_tokens = 1'000'000'000;
  command.flag("--sample", sample, "Simulate only representatives of repeated kernels and waves, and estimate the rest")
      .integer("--repeat", 1, trace::most_repeats, repeat, "Run the traced layers N times, each with its own tensors")
      .integer("--loop", 1, trace::most_repeats, loop,
               "Run the whole trace N times on the same memory, as a benchmark does")
      .integer("--prefill", 1, most_tokens, prefill, "The trace reads N tokens of prompt: give the time to first token")
      .integer("--decode", 1, most_tokens, decode, "The trace generates N tokens in all: give tokens per second");
}

std::optional<run::ModelStep> SimModelArguments::step() const {
  if (prefill && decode) throw InputError("--prefill and --decode need a trace each");
  if (prefill) return run::ModelStep{run::ModelStep::Kind::prefill, *prefill, *loop};
  if (decode) return run::ModelStep{run::ModelStep::Kind::decode, *decode, *loop};
  return std::nullopt;
}

trace::Trace SimModelArguments::repeated(trace::Trace trace, const gpu::Options& options) const {
  if (repeat == 1) return loop == 1 ? std::move(trace) : trace::looped(trace, *loop);
  if (loop != 1) throw InputError("--repeat and --loop cannot be combined");
  for (const flash::PlaceRule& rule :
       options.flash == nullptr ? std::span<const flash::PlaceRule>() : options.flash->rules) {
    if (rule.kind == flash::PlaceRule::Kind::name) continue;
    throw InputError("with --repeat, --place takes names of tensors; '{}' would miss the repeats", rule.text);
  }
  if (std::ranges::none_of(trace.commands(), is_in_numbered_layer)) {
    if (step()) {
      throw InputError(
          "--repeat gives no figures per token here: no kernel is in a numbered layer, such as model.layers.0, so an "
          "embedding and a head would be repeated too. Record with warpstack.trace(model=...)");
    }
    warn("no kernel is in a numbered layer, so --repeat repeats all of them");
  }
  return trace::repeat_layers(trace, *repeat);
}

}  // namespace warpstack::cli
