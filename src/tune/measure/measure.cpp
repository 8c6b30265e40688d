#include "tune/measure/measure.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "base/characters.hpp"
#include "base/cuda_files.hpp"
#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/output_file.hpp"
#include "base/process.hpp"
#include "base/text_file.hpp"
#include "hardware/profile/ncu_log.hpp"
#include "isa/generation.hpp"
#include "tune/measure/profiler.hpp"
#include "tune/measure/workspace.hpp"
#include "tune/measurements.hpp"

namespace warpstack::tune {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view without_gpu = "or fit saved measurements with --from FILE";

/// How a job failed, with the line of its messages that most likely says why.
std::string complaint_of(const JobResult& result, std::string_view log = {}) {
  const std::string messages = result.err + '\n' + std::string(log);
  const std::vector<std::string_view> lines = split(messages, "\n");
  if (lines.empty()) return result.failure;
  const std::string how = result.failure.empty() ? "failed" : result.failure;
  const auto names_error = [](std::string_view line) {
    return line.find("rror") != std::string_view::npos || line.find("ERROR") != std::string_view::npos;
  };
  const auto telling = std::ranges::find_if(lines, names_error);
  return fmt::format("{} ({})", how, (telling == lines.end() ? lines.front() : *telling).substr(0, 200));
}

[[noreturn]] void explain_missing_card(const JobResult& result) {
  if (result.err.starts_with("cudaErrorInsufficientDriver")) {
    throw InputError("NVIDIA's driver is missing, or too old for this nvcc; install a current one, {}", without_gpu);
  }
  if (result.err.starts_with("cudaErrorNoDevice")) {
    throw InputError("NVIDIA's driver finds no GPU; check nvidia-smi and CUDA_VISIBLE_DEVICES, {}", without_gpu);
  }
  if (result.failure.starts_with("could not be started")) {
    throw InputError("a compiled program {}; set TMPDIR to a folder where programs may run", result.failure);
  }
  throw InputError("asking NVIDIA's driver for the GPU {}; check that nvidia-smi works", complaint_of(result));
}

class Measurer {
 public:
  Measurer(fs::path nvcc, std::function<void(double)> progress, TraceReader read_trace)
      : nvcc_(std::move(nvcc)), progress_(std::move(progress)), read_trace_(std::move(read_trace)) {
    for (const SourceFile& source : microbenchmark_sources()) write_file(workspace_.path() / source.name, source.text);
  }

  /// It comes first and alone, so that a host that cannot measure learns of it within seconds.
  void describe_card() {
    const JobResult compiled = workspace_.run(compilation_of(card_program));
    if (!compiled.failure.empty()) {
      throw InputError("{} {}; it must be of CUDA 12 or later, with a host compiler for C++20", nvcc_.string(),
                       complaint_of(compiled));
    }
    const JobResult result = workspace_.run(plain_run(card_program));
    if (!result.failure.empty()) explain_missing_card(result);
    measured_.csv = std::string(measurements_header) + result.out;
    const Measurements card = Measurements::parse(measured_.csv, "the description of the GPU");
    const Measurement* name = card.find("card", "name");
    const Measurement* architecture = card.find("card", "architecture");
    if (name == nullptr || architecture == nullptr || architecture->numbers.empty()) {
      throw Failure("the driver did not say which GPU this is");
    }
    generation_ = generation_of(card);
    if (generation_ == nullptr) {
      throw InputError("{} is sm_{}, and only {} can be measured; choose another GPU with CUDA_VISIBLE_DEVICES",
                       name->text, architecture->numbers.front(), isa::generation_names());
    }
  }

  /// Nothing runs until all are compiled, since a busy host would disturb the timing of launches.
  Measured compile_and_run(const std::vector<Program>& wanted) {
    std::vector<Program> programs = wanted;
    std::erase_if(programs, [this](const Program& program) { return !program.suits(*generation_); });
    if (programs.empty()) {
      throw InputError("{} measures what sm_{} lacks, or is not written for it", wanted.front().name,
                       generation_->architecture);
    }
    steps_ = 2 * programs.size();
    const auto jobs = list_of<Job>(programs, [this](const Program& program) { return compilation_of(program); });
    const std::vector<JobResult> compiled = workspace_.run_all(jobs, usable_cores(), [this] { step(); });
    const std::size_t card_only = measured_.csv.size();
    for (std::size_t n = 0; n < programs.size(); ++n, step()) {
      if (compiled[n].failure.empty()) {
        run(programs[n]);
      } else {
        warn(fmt::format("compiling {} {}; its rows are missing", programs[n].name, complaint_of(compiled[n])));
      }
    }
    if (measured_.csv.size() == card_only)
      throw Failure("nothing was measured{}", measured_.warnings.empty() ? "" : ": " + measured_.warnings.front());
    if (!generation_->was_run_on_a_card) {
      warn(fmt::format("the microbenchmarks are untested on sm_{}; check the values against the base machine's",
                       generation_->architecture));
    }
    return measured_;
  }

 private:
  [[nodiscard]] Job compilation_of(const Program& program) const {
    // The shorter -arch=sm_90a also compiles for plain sm_90, which has no warpgroup instructions.
    return {.command = {nvcc_, "-std=c++20", "-O2",
                        fmt::format("-gencode=arch=compute_{0},code=sm_{0}", generation_->nvcc_target), "-o",
                        std::string(program.name), fmt::format("{}.cu", program.name)},
            .limit = std::chrono::minutes(10),
            .environment = {"TMPDIR=" + workspace_.path().string()}};
  }

  [[nodiscard]] Job plain_run(const Program& program) const {
    return {.command = {workspace_.path() / program.name}, .limit = std::chrono::minutes(1)};
  }

  void run(const Program& program) {
    if (program.kind != Program::Kind::counted) {
      const JobResult result = workspace_.run(plain_run(program));
      if (!result.failure.empty()) warn(fmt::format("{} {}; rows are missing", program.name, complaint_of(result)));
      add_rows(program, result.out);
    }
    if (program.kind == Program::Kind::traced) return record(program);
    if (program.kind != Program::Kind::plain) profile(program);
  }

  void record(const Program& program) {
    const fs::path trace = workspace_.path() / fmt::format("{}.wst", program.name);
    const JobResult result = workspace_.run({.command = {own_program(), "trace", "-o", trace, "--profiler-range", "--",
                                                         workspace_.path() / program.name, "trace"},
                                             .limit = std::chrono::minutes(5)});
    if (!result.failure.empty())
      return warn(fmt::format("tracing {} {}; its counts are missing", program.name, complaint_of(result)));
    try {
      add_rows(program, read_trace_(trace, result.out));
    } catch (const InputError& fault) {
      warn(fmt::format("the counts of {} are missing ({})", program.name, fault.what()));
    }
  }

  void profile(const Program& program) {
    if (counters_refused_) return;
    const std::optional<fs::path> ncu = find_cuda_tool("ncu");
    if (!ncu) return give_up_counters("Nsight Compute is not installed; put its ncu on PATH");
    fs::remove(workspace_.path() / profiler_log);
    const JobResult result =
        workspace_.run(under_profiler(*ncu, {workspace_.path() / program.name, "cold"}, program.kind));
    const std::string log = bytes_of_file(workspace_.path() / profiler_log);
    // A program goes on when the profiler gives up, and would then call warm caches cold.
    if (!result.failure.empty() || !hardware::log_messages(log, "ERROR").empty()) {
      // A program that complains has failed on its own, and the others may still work.
      const std::optional<std::string> known = result.err.empty() ? hardware::explain_ncu_failure(log) : std::nullopt;
      if (known) return give_up_counters(*known);
      return warn(fmt::format("{} under ncu {}; rows are missing", program.name, complaint_of(result, log)));
    }
    try {
      add_rows(program, program.kind == Program::Kind::counted ? rows_from_counters(log) : result.out);
    } catch (const InputError& fault) {
      warn(fmt::format("the rows of {} are missing ({})", program.name, fault.what()));
    }
  }

  void give_up_counters(std::string_view cause_and_cure) {
    counters_refused_ = true;
    warn(fmt::format("the clock of L2 and the cost of a cold start were not measured: {}", cause_and_cure));
  }

  /// Keeps only whole lines, and only if the file can still be read with them.
  void add_rows(const Program& program, std::string_view rows) {
    const std::string longer = measured_.csv + std::string(rows.substr(0, rows.rfind('\n') + 1));
    try {
      Measurements::parse(longer, "measurements");
      measured_.csv = longer;
    } catch (const InputError& fault) {
      warn(fmt::format("the rows of {} were left out ({})", program.name, fault.what()));
    }
  }

  void warn(std::string message) { measured_.warnings.push_back(std::move(message)); }

  void step() {
    if (progress_) progress_(static_cast<double>(++steps_done_) / static_cast<double>(steps_));
  }

  Workspace workspace_;
  fs::path nvcc_;
  std::function<void(double)> progress_;
  TraceReader read_trace_;
  /// The card's. Any will do for the program that asks for it, which launches nothing.
  const isa::Generation* generation_ = &isa::hopper;
  Measured measured_;
  std::size_t steps_ = 1;
  std::size_t steps_done_ = 0;
  bool counters_refused_ = false;
};

}  // namespace

const isa::Generation* generation_of(const Measurements& measurements) {
  const Measurement* row = measurements.find("card", "architecture");
  if (row == nullptr || row->numbers.empty()) return nullptr;
  for (const isa::Generation* generation : isa::generations()) {
    if (generation->architecture == row->numbers.front()) return generation;
  }
  return nullptr;
}

Measured measure(const std::vector<Program>& programs, const std::function<void(double fraction)>& progress,
                 const TraceReader& read_trace) {
  const std::optional<fs::path> nvcc = find_cuda_tool("nvcc");
  if (!nvcc) {
    throw InputError("nvcc is neither on PATH nor in {}; install the CUDA toolkit or set CUDA_HOME, {}",
                     (cuda_toolkit() / "bin").string(), without_gpu);
  }
  Measurer measurer(*nvcc, progress, read_trace);
  measurer.describe_card();
  return measurer.compile_and_run(programs);
}

}  // namespace warpstack::tune
