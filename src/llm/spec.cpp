#include "llm/spec.hpp"

#include <algorithm>

#include "base/option_values.hpp"
#include "gpu/config/machines.hpp"
#include "gpu/decode/sm_limits.hpp"
#include "run/traced_card.hpp"

namespace warpstack::llm {
namespace {

constexpr int oldest_architecture = 80;
constexpr int first_with_fp8 = 89;

bool prefetches_as_chosen(const run::RunSpec& run) {
  if (!run.overrides_under("flash.front_end.prefetch").empty()) return true;
  const auto prefetching_of = [](const std::string& name) {
    const flash::Profile profile = flash::load_profile(name, {});
    std::vector<ParameterValue> values;
    for (const Parameter& parameter : profile.settings.in.declared()) {
      if (parameter.key.starts_with("front_end.prefetch")) values.push_back(parameter.given.value);
    }
    return values;
  };
  return prefetching_of(run.flash) != prefetching_of("nominal");
}

run::RunSpec with_defaults(const Spec& spec) {
  run::RunSpec run = spec.run;
  if (spec.gpus != "1" && run.overrides_under("collective.library").empty())
    run.overrides.emplace_back("collective.library=vllm");
  if (run.gpu.empty()) run.gpu = gpu::default_machine;
  if (!run.flash.empty()) {
    // The KV cache is what wears flash out.
    if (run.place.empty() && run.hbm_first.empty()) run.hbm_first = {"*.kv_cache", "*.weight"};
    if (!prefetches_as_chosen(run))
      run.overrides.insert(run.overrides.begin(), "flash.front_end.prefetcher=tensor_order");
    run.skip_baseline = true;
  }
  run.check();
  return run;
}

std::optional<Precision> precision_named(const std::string& name) {
  const auto* const found = std::ranges::find(precision_names, name);
  return found == precision_names.end() ? std::nullopt : std::optional(Precision(found - precision_names.begin()));
}

}  // namespace

std::string Option::key() const { return run::RunOption{.name = name}.key(); }

std::span<const Option> options() {
  static const std::vector<Option> all{
      {"step",
       &Spec::step,
       "One new token for each sequence, or all its prompt (default decode)",
       "",
       {"decode", "prefill"}},
      {"batch", &Spec::batch, "Sequences, or the most that fit (default 1)", "N|max"},
      {"context", &Spec::context, "Tokens in each sequence (default 4096)", "N"},
      {"gpus", &Spec::gpus, "GPUs that share each layer by tensor parallelism (default 1)", "N"},
      {"weights",
       &Spec::weights,
       "The precision of the layers' matrices (default: the model's)",
       "",
       {precision_names.begin(), precision_names.end()}},
      {"token-time", &Spec::token_time, "With --batch max, the longest that a step may take", "MS"},
      {"kv-writes", &Spec::kv_writes, "New KV cache in flash, prompts included, for its lifetime (default: the step's)",
       "GB/s"},
      {"only", &Spec::only, "Simulate only the kernels of these names, such as 'mlp.*'", "PATTERN"},
      {"kernels",
       &Spec::kernels,
       "Extend large kernels from short samples, or simulate them whole (default sampled)",
       "",
       {"sampled", "whole"}},
  };
  return all;
}

Question::Question(const Spec& spec)
    : run(with_defaults(spec)),
      model(load_model(spec.model, precision_named(spec.weights))),
      workload{.kind = spec.step == "prefill" ? run::ModelStep::Kind::prefill : run::ModelStep::Kind::decode,
               .batch = spec.batch == "max" ? 1 : number_of_option<Count>("--batch", spec.batch, 1, largest_batch),
               .context = number_of_option<Count>("--context", spec.context, 1, 1 << 24),
               .gpus = number_of_option<Count>("--gpus", spec.gpus, 1, 256)},
      seeks_batch(spec.batch == "max"),
      samples(spec.kernels == "sampled"),
      only(spec.only),
      machine(gpu::load_machine(run.gpu, run.machine_overrides())),
      compiled_for(run::nearest_machine(std::max(machine.architecture, oldest_architecture), 0)),
      power(run.load_power(machine)),
      profile(run.load_flash()),
      paths(gpu::read_machine_files(run.gpu, run.machine_overrides()).paths) {
  if (model.precision == Precision::fp8 && machine.architecture < first_with_fp8)
    throw InputError("{} is sm_{}, which has no FP8; choose --weights int8 or bf16", machine.name,
                     machine.architecture);
  if (!spec.token_time.empty()) {
    if (!seeks_batch) throw InputError("--token-time needs --batch max");
    most_nanoseconds = 1e6 * number_of_option("--token-time", spec.token_time, 1e-3, 1e9);
  }
  if (!spec.kv_writes.empty()) {
    if (!profile) throw InputError("--kv-writes needs --flash PROFILE");
    kv_writes = flash::bytes_per_gb * number_of_option("--kv-writes", spec.kv_writes, 0.0, 1e6);
  }
  if (const auto file = file_of_model(spec.model)) paths.emplace_back(*file);
  paths.insert(paths.end(), power.paths.begin(), power.paths.end());
  if (!profile) return;
  paths.insert(paths.end(), profile->paths.begin(), profile->paths.end());
  for (const flash::PlaceRule& rule : run.flash_options(profile->settings).rules) {
    if (rule.kind != flash::PlaceRule::Kind::name)
      throw InputError("a model is placed by the names of its tensors, such as '*.weight', and not by '{}'", rule.text);
  }
}

Target Question::target() const {
  const auto shared_bytes_of = [](const gpu::Settings& settings) {
    const isa::SmLimits sm = gpu::sm_limits(settings);
    return static_cast<Count>(sm.shared_bytes - sm.reserved_shared_bytes);
  };
  return {.architecture = static_cast<std::uint32_t>(compiled_for.architecture),
          .sms = machine.sms(),
          .tensor_rate = std::llround(power::design_of(compiled_for).tensor_rate),
          .shared_bytes = std::min(shared_bytes_of(machine), shared_bytes_of(compiled_for)),
          .is_ordered = run.layout.empty()};
}

Step Question::plan(Count batch) const {
  Workload sized = workload;
  sized.batch = batch;
  Step step = plan_step(model, sized, target());
  if (!only.empty()) keep_only(step, only);
  return step;
}

run::MemoryPlan Question::place(const Step& step) const {
  if (!profile) return run::plan_memory(step.tensors, machine, nullptr);
  const gpu::FlashOptions flash = run.flash_options(profile->settings);
  run::MemoryPlan plan = run::plan_memory(step.tensors, machine, &flash);
  if (plan.flash_share_of(activations_name) > 0)
    throw InputError("the activations must stay in HBM; place '*.weight' and '*.kv_cache', or some of them");
  return plan;
}

}  // namespace warpstack::llm
