#include <algorithm>

#include "base/process.hpp"
#include "cli/commands.hpp"
#include "cli/progress_bar.hpp"
#include "cli/simulation.hpp"
#include "llm/report.hpp"

namespace warpstack::cli {
namespace {

struct LlmArguments {
  llm::Spec spec;
  std::string layer_trace;
};

void run_llm(const LlmArguments& arguments) {
  // Each thread holds a GPU of its own.
  constexpr int most_threads_by_default = 8;
  const run::RunSpec& run = arguments.spec.run;
  const llm::Question question(arguments.spec);
  if (arguments.layer_trace == "-") throw InputError("--layer-trace needs a file");
  if (!arguments.layer_trace.empty() && !question.only.empty())
    throw InputError("--layer-trace writes a whole layer, so it does not go with --only");
  refuse_shared_outputs({run.json, arguments.layer_trace});
  Destination json(run.json, question.paths);
  static_cast<void>(Destination(arguments.layer_trace, question.paths));
  if (question.profile) std::ranges::for_each(question.profile->warnings, warn);

  std::optional<ProgressBar> bar("simulating");
  const llm::Bench bench(question.compiled_for.name,
                         run.threads.value_or(std::min(static_cast<int>(usable_cores()), most_threads_by_default)),
                         bar->listener());
  std::optional<StandardOutputDiversion> diversion;
  if (json.is_standard_output()) diversion.emplace();
  const llm::Answer answer = llm::answer(question, bench);
  diversion.reset();
  bar.reset();

  std::ranges::for_each(answer.warnings, warn);
  if (!arguments.layer_trace.empty())
    llm::write_layer_trace(question, answer.workload.batch, bench.recorder(), arguments.layer_trace);
  if (json.wanted()) llm::write_json(question, answer, json.sink());
  if (!commit_together({&json})) llm::write_summary(question, answer, print);
}

}  // namespace

void add_llm(Command& program) {
  Command command = program.subcommand(
      "llm", "Simulate a step of a language model from its configuration, with no GPU",
      {"warpstack llm examples/tiny-llama.json --batch 4 --context 256 --json -",
       "warpstack llm examples/tiny-llama.json --batch 4 --context 256 --flash ocp-grade2 --place '*_proj.weight'"});
  LlmArguments& arguments = command.runs_with(run_llm);
  llm::Spec& spec = arguments.spec;
  command.required("MODEL", "", spec.model,
                   fmt::format("Hugging Face's config.json, or one of {}", fmt::join(llm::built_in_models(), ", ")));
  for (const llm::Option& option : llm::options()) {
    option.choices.empty() ? command.option("--" + option.name, option.shape, spec.*option.member, option.help)
                           : command.choice("--" + option.name, option.choices, spec.*option.member, option.help);
  }
  // Those that are left out have other defaults here.
  std::set<std::string> shared(llm::shared_options.begin(), llm::shared_options.end());
  shared.erase("gpu");
  shared.erase("layout");
  shared.insert({"threads", "json"});
  const auto& orders = flash::MatrixLayout::order_names;
  command.option("--gpu", "NAME|FILE", spec.run.gpu, "A built-in machine or a TOML file (default h100)");
  declare_run_options(command, spec.run, shared);
  command
      .choice("--layout", {orders.begin(), orders.end()}, spec.run.layout,
              "How matrices lie in flash (default: in the order in which the kernels read them)")
      .option("--layer-trace", "FILE", arguments.layer_trace, "Also write a trace of one layer, for 'sim --repeat'");
}

}  // namespace warpstack::cli
