#include "sweep/run_folder.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <fstream>

#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/output_file.hpp"
#include "base/process.hpp"
#include "run/checkpoint.hpp"
#include "run/digest.hpp"
#include "run/spec.hpp"

namespace warpstack::sweep {
namespace {

constexpr const char* arguments_file = "arguments";
constexpr const char* stamps_file = "inputs";
/// Also the lock that a worker holds.
constexpr const char* log_file = "log";
constexpr const char* error_file = "error";
/// Pairs of a name and a value, and then a digest of those and of the result.
constexpr const char* figures_file = "figures";
constexpr std::string_view warning_name = "warning";
constexpr const char* checkpoint_file = "checkpoint";
constexpr const char* result_file = "result.json";

/// Each entry ends in a null byte, which no path or argument can hold.
void write_list(const std::filesystem::path& path, const std::vector<std::string>& entries) {
  write_file(path, joined(entries, "", [](const std::string& entry) { return entry + '\0'; }));
}

std::vector<std::string> read_list(const std::filesystem::path& path) {
  std::ifstream file(path);
  std::vector<std::string> entries;
  for (std::string entry; std::getline(file, entry, '\0');) entries.push_back(entry);
  return entries;
}

/// An empty file is what a host that lost its power may leave.
bool has_content(const std::filesystem::path& path) {
  std::error_code missing;
  return std::filesystem::file_size(path, missing) > 0 && !missing;
}

/// A result from other bytes than those in its key must not enter the cache.
void refuse_changed(const std::vector<std::string>& stamps) {
  for (const std::string& stamp : stamps) {
    if (stamp_of(path_in(stamp)) != stamp) throw Failure("{} changed after the sweep began", path_in(stamp).string());
  }
}

/// A run that writes a file on the way cannot go on from a checkpoint.
bool names_stream(const std::string& argument) {
  return std::ranges::any_of(run::run_options(), [&](const run::RunOption& option) {
    return option.role == run::RunOption::Role::stream && argument.starts_with("--" + option.name + '=');
  });
}

std::string checksum_of(const std::vector<std::string>& figures, const std::filesystem::path& result) {
  return run::digest_of(fmt::format("{} {}", fmt::join(figures, "\n"), run::digest_of_files({result})));
}

/// A full disk, a lost host or a careless copy may have damaged either file.
bool has_valid_checksum(const std::filesystem::path& folder) {
  std::vector<std::string> entries = read_list(folder / figures_file);
  if (entries.empty() || !has_content(folder / result_file)) return false;
  const std::string checksum = std::move(entries.back());
  entries.pop_back();
  return checksum == checksum_of(entries, folder / result_file);
}

}  // namespace

State RunFolder::state() const {
  if (has_valid_checksum(path_)) return State::done;
  if (has_content(path_ / error_file)) return State::failed;
  const int log = ::open((path_ / log_file).c_str(), O_RDONLY | O_CLOEXEC);
  if (log < 0) return State::waiting;
  const bool is_held = ::flock(log, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
  ::close(log);
  return is_held ? State::running : State::killed;
}

std::string RunFolder::error() const {
  const std::vector<std::string> entries = read_list(path_ / error_file);
  return entries.empty() ? "" : entries.front();
}

analysis::RunFigures RunFolder::figures() const {
  const std::vector<std::string> entries = read_list(path_ / figures_file);
  analysis::RunFigures figures;
  for (std::size_t n = 0; n + 1 < entries.size(); n += 2) {
    if (entries[n] == warning_name) {
      figures.warnings.push_back(entries[n + 1]);
    } else {
      figures.values.emplace_back(entries[n], entries[n + 1]);
    }
  }
  return figures;
}

void RunFolder::prepare(const Job& job) const {
  std::filesystem::create_directories(path_);
  // The run may have failed on its checkpoint, and one that was made under other paths would be refused.
  if (has_content(path_ / error_file) || read_list(path_ / arguments_file) != job.arguments)
    std::filesystem::remove(path_ / checkpoint_file);
  write_list(path_ / arguments_file, job.arguments);
  write_list(path_ / stamps_file, job.stamps);
  std::filesystem::remove(path_ / error_file);
}

void RunFolder::work(const std::function<void(const std::vector<std::string>&)>& simulate) const {
  std::vector<std::string> arguments = read_list(path_ / arguments_file);
  if (arguments.empty()) throw InputError("{}: is not a run of a sweep", path_.string());
  // It stays open, and so locked, until the process ends. A file system without locks only risks work done twice.
  const int log = ::open((path_ / log_file).c_str(), O_WRONLY | O_CREAT | O_APPEND, 0666);
  if (log < 0) throw Failure("{}: cannot write: {}", path_.string(), std::generic_category().message(errno));
  ::flock(log, LOCK_EX);
  if (state() == State::done) return;
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) ::dup2(log, stream);
  write_all(log, "started\n");

  try {
    const std::vector<std::string> stamps = read_list(path_ / stamps_file);
    refuse_changed(stamps);
    arguments.push_back("--json=" + (path_ / result_file).string());
    // `llm` has a cache of its own to go on from.
    if (arguments.front() != "llm" && std::ranges::none_of(arguments, names_stream))
      arguments.push_back("--checkpoint=" + (path_ / checkpoint_file).string());
    // What the run and its observers write stays apart from other runs.
    std::filesystem::current_path(path_);
    std::filesystem::remove(path_ / figures_file);
    if (run::is_damaged_checkpoint(path_ / checkpoint_file)) std::filesystem::remove(path_ / checkpoint_file);
    simulate(arguments);
    refuse_changed(stamps);
    std::vector<std::string> entries;
    const auto [values, warnings] = analysis::read_run_figures(path_ / result_file);
    for (const auto& [name, literal] : values) entries.insert(entries.end(), {name, literal});
    for (const std::string& warning : warnings) entries.insert(entries.end(), {std::string(warning_name), warning});
    entries.push_back(checksum_of(entries, path_ / result_file));
    write_list(path_ / figures_file, entries);
  } catch (const std::exception& error) {
    write_list(path_ / error_file, {error.what()});
    throw;
  }
}

}  // namespace warpstack::sweep
