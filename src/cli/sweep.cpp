#include <fmt/format.h>
#include <sys/prctl.h>

#include <algorithm>
#include <csignal>
#include <set>

#include "analysis/report/page.hpp"
#include "base/error.hpp"
#include "base/process.hpp"
#include "base/text_file.hpp"
#include "base/text_table.hpp"
#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "cli/progress_bar.hpp"
#include "run/plugins/plugin.hpp"
#include "sweep/executors.hpp"
#include "sweep/results.hpp"
#include "sweep/speedups.hpp"
#include "trace/malformed.hpp"

namespace warpstack::cli {
namespace {

constexpr int default_pending_seconds = 24 * 3600;

struct SweepArguments {
  std::string study;
  std::string output;
  std::string cache;
  std::optional<int> jobs;
  bool slurm = false;
  std::optional<int> pending_seconds;
  bool status = false;
  bool work = false;
};

void work_on(const sweep::RunFolder& run) {
  // A sweep that is killed takes its workers with it.
  ::prctl(PR_SET_PDEATHSIG, SIGTERM);
  run.work([](const std::vector<std::string>& arguments) {
    const bool is_llm = arguments.front() == "llm";
    std::vector<std::string> words{"warpstack"};
    if (!is_llm) words.emplace_back("sim");
    words.insert(words.end(), arguments.begin(), arguments.end());
    run_command_line(static_cast<int>(words.size()), c_strings(words).data(), is_llm ? add_llm : add_sim);
  });
}

void make_folder(const std::filesystem::path& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (error) throw InputError("{}: cannot make this folder: {}", path.string(), error.message());
}

class Sweep {
 public:
  explicit Sweep(const SweepArguments& arguments) : arguments_(arguments), study_(sweep::read_study(arguments.study)) {
    for (const std::string& plugin : study_.plugins) run::load_plugin(study_.path.parent_path() / plugin);
    if (folder_.empty()) folder_ = study_.path.stem().concat(".sweep");
    cache_ =
        std::filesystem::absolute(arguments.cache.empty() ? folder_ / "runs" : std::filesystem::path(arguments.cache));
    jobs_ = sweep::plan_jobs(study_, program_, cache_);
    for (const sweep::Job& job : jobs_) runs_.emplace_back(cache_ / job.key);
  }

  void show_status() const {
    summarise(sweep::collect_results(runs_));
    if (!arguments_.slurm) return;
    const sweep::Slurm slurm(folder_);
    const sweep::SlurmQueue queue = slurm.queue();
    print(fmt::format("Slurm holds {} named {}\n", counted(queue.tasks, "task"), slurm.job_name()));
    if (queue.pending() > 0) print(trace::printable(queue.describe_pending()) + '\n');
  }

  void run() const {
    make_folder(folder_);
    make_folder(cache_);
    for (const char* name : {csv_name, speedups_name, page_name}) {
      refuse_to_overwrite(folder_ / name, {study_.path}, "an input");
      static_cast<void>(OutputFile(folder_ / name));
    }
    for (const run::Plugin& plugin : run::loaded_plugins()) {
      make_folder(sweep::copy_in(cache_, plugin).parent_path());
      write_file(sweep::copy_in(cache_, plugin), bytes_of_file(plugin.built.library));
    }
    try {
      run_open_runs();
    } catch (const Failure&) {
      write_results();
      throw;
    }
    if (const std::size_t missing = write_results(); missing > 0)
      throw Failure("{} of {} gave no result", with_commas(missing), counted(runs_.size(), "run"));
  }

 private:
  static constexpr const char* csv_name = "results.csv";
  static constexpr const char* speedups_name = "speedups.csv";
  static constexpr const char* page_name = "report.html";
  static constexpr std::size_t most_listed = 10;

  void run_open_runs() const {
    // An earlier sweep's tasks may still be there, and their runs must not be submitted twice.
    if (arguments_.slurm) try_once({});

    std::vector<sweep::RunFolder> open = prepare_open_runs();
    print(fmt::format("{}: {}, {} to simulate\n", trace::printable(arguments_.study), counted(runs_.size(), "run"),
                      with_commas(open.size())));
    for (int round = 0; round <= study_.retries && !open.empty(); ++round) {
      if (round > 0) print(fmt::format("trying again: {} killed\n", counted(open.size(), "run")));
      flush_standard_output();
      try_once(open);
      std::erase_if(open, std::not_fn(sweep::is_unfinished));
    }
  }

  [[nodiscard]] std::vector<sweep::RunFolder> prepare_open_runs() const {
    std::vector<sweep::RunFolder> open;
    std::set<std::string_view> keys;
    for (std::size_t n = 0; n < runs_.size(); ++n) {
      if (!keys.insert(jobs_[n].key).second || runs_[n].state() == sweep::State::done) continue;
      runs_[n].prepare(jobs_[n]);
      open.push_back(runs_[n]);
    }
    return open;
  }

  void try_once(const std::vector<sweep::RunFolder>& runs) const {
    ProgressBar bar(arguments_.slurm ? "waiting for Slurm" : "sweeping");
    const sweep::Ended ended = [&, show = bar.listener()](std::size_t tries) {
      if (show) show(static_cast<double>(tries) / static_cast<double>(std::max<std::size_t>(runs.size(), 1)));
    };
    if (arguments_.slurm) return sweep::run_on_slurm(sweep::Slurm(folder_), runs, slurm_plan(), ended);
    const int at_once = arguments_.jobs.value_or(std::max(static_cast<int>(usable_cores()) / study_.threads, 1));
    sweep::run_locally(program_, runs, at_once, ended);
  }

  [[nodiscard]] sweep::SlurmPlan slurm_plan() const {
    sweep::SlurmPlan plan{.program = program_,
                          .at_once = arguments_.jobs.value_or(0),
                          .sbatch_options = {fmt::format("--cpus-per-task={}", study_.threads)},
                          .timeout = std::chrono::seconds(arguments_.pending_seconds.value_or(default_pending_seconds)),
                          .tell = [](const std::string& cause) { print_message("note", "waiting: " + cause); }};
    std::ranges::copy(study_.sbatch_options, std::back_inserter(plan.sbatch_options));
    return plan;
  }

  /// Returns the number of runs without a result.
  std::size_t write_results() const {  // NOLINT(modernize-use-nodiscard)
    const sweep::Results results = sweep::collect_results(runs_);
    const std::size_t missing = summarise(results);
    sweep::write_speedups_summary(study_, results, print);
    pass_on_warnings(results);
    for (const auto& [name, write] : {std::pair{csv_name, &sweep::write_csv},
                                      {speedups_name, &sweep::write_speedups_csv},
                                      {page_name, &sweep::write_page}}) {
      if (name == page_name && !analysis::has_chart_library()) {
        warn(fmt::format("{} is left out, since this build has no Chart.js", page_name));
        continue;
      }
      Destination file((folder_ / name).string(), {});
      write(study_, results, file.sink());
      file.commit();
      print(fmt::format("wrote {}\n", trace::printable((folder_ / name).string())));
    }
    flush_standard_output();
    return missing;
  }

  void pass_on_warnings(const sweep::Results& results) const {
    const std::vector<std::string> warnings = sweep::describe_warnings(study_, results);
    for (std::size_t n = 0; n < std::min(warnings.size(), most_listed); ++n) warn(warnings[n]);
    if (warnings.size() > most_listed) warn(fmt::format("{} has {} more", csv_name, warnings.size() - most_listed));
  }

  /// Returns the number of runs without a result.
  std::size_t summarise(const sweep::Results& results) const {  // NOLINT(modernize-use-nodiscard)
    std::array<std::size_t, sweep::state_names.size()> counts{};
    std::string troubles;
    for (std::size_t n = 0, listed = 0; n < runs_.size(); ++n) {
      const sweep::Outcome& outcome = results.outcomes[n];
      ++counts[static_cast<std::size_t>(outcome.state)];
      const bool is_trouble = outcome.state == sweep::State::failed || outcome.state == sweep::State::killed;
      if (!is_trouble || ++listed > most_listed) continue;
      const std::string log = arguments_.slurm ? sweep::Slurm(folder_).folder() : runs_[n].path() / "log";
      const std::string cause =
          outcome.error.empty() ? "see " + log : outcome.error.substr(0, outcome.error.find('\n'));
      troubles += trace::printable(fmt::format("  {} {}: {}", sweep::describe(study_, study_.points[n]),
                                               name_of(outcome.state), cause)) +
                  '\n';
    }
    std::vector<std::string> parts;
    for (std::size_t state = 0; state < counts.size(); ++state) {
      if (counts[state] > 0)
        parts.push_back(fmt::format("{} {}", with_commas(counts[state]), sweep::state_names[state]));
    }
    print(fmt::format("{}\n{}", fmt::join(parts, ", "), troubles));
    return runs_.size() - counts[static_cast<std::size_t>(sweep::State::done)];
  }

  const SweepArguments& arguments_;
  std::filesystem::path program_ = own_program();
  std::filesystem::path folder_ = arguments_.output;
  std::filesystem::path cache_;
  sweep::Study study_;
  /// These two are by point.
  std::vector<sweep::Job> jobs_;
  std::vector<sweep::RunFolder> runs_;
};

void run_sweep(const SweepArguments& arguments) {
  if (arguments.work) return work_on(sweep::RunFolder(std::filesystem::absolute(arguments.study)));
  if (arguments.pending_seconds && !arguments.slurm) throw InputError("--max-pending needs --slurm");
  const Sweep sweep(arguments);
  arguments.status ? sweep.show_status() : sweep.run();
}

}  // namespace

void add_sweep(Command& program) {
  Command command =
      program.subcommand("sweep", "Simulate every combination that a study file lists, here or on Slurm",
                         {"warpstack sweep examples/tiers.toml", "warpstack sweep examples/tiers.toml --status"});
  SweepArguments& arguments = command.runs_with(run_sweep);
  command
      .required("STUDY", "", arguments.study,
                "A TOML file of traces or models, machines, parameter values and flash profiles")
      .option("-o,--output", "FOLDER", arguments.output, "For the CSV files and report.html (default NAME.sweep)")
      .option("--cache", "FOLDER", arguments.cache,
              "For the runs, which studies can share (default runs in the output)")
      .integer("-j,--jobs", 1, 100'000, arguments.jobs, "Runs at once (default: as the cores or Slurm allow)")
      .flag("--slurm", arguments.slurm, "Submit the runs as job arrays, and wait for them")
      .integer("--max-pending", 1, 1'000'000'000, arguments.pending_seconds,
               fmt::format("Seconds to wait while Slurm runs no task (default {})", default_pending_seconds))
      .plugins()
      .flag("--status", arguments.status, "Only say how far the study is")
      .flag("--work", arguments.work, "What a sweep starts for each run: STUDY is that run's folder in the cache");
}

}  // namespace warpstack::cli
