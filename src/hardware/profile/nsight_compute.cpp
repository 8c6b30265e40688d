#include "hardware/profile/nsight_compute.hpp"

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "base/cuda_files.hpp"
#include "base/error.hpp"
#include "base/foreground.hpp"
#include "base/process.hpp"
#include "base/text_file.hpp"
#include "base/units.hpp"
#include "hardware/profile/ncu_log.hpp"

namespace warpstack::hardware {
namespace {

namespace fs = std::filesystem;

class ScratchFolder {
 public:
  ScratchFolder() : path_(fs::absolute(fs::temp_directory_path()) / "warpstack-XXXXXX") {
    if (::mkdtemp(path_.data()) == nullptr) throw Failure("cannot make {}: {}", path_, std::strerror(errno));
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  [[nodiscard]] std::string file(const char* name) const { return path_ + '/' + name; }

 private:
  std::string path_;
};

std::string usual_ncu() {
  if (find_executable("ncu")) return "ncu";
  if (const auto found = find_cuda_tool("ncu")) return *found;
  throw InputError("cannot find ncu; install NVIDIA's Nsight Compute, or give its place with --ncu");
}

/// In the name of a report, `%` begins a macro.
std::string without_macros(std::string_view path) {
  std::string escaped;
  for (const char c : path) escaped.append(c == '%' ? 2 : 1, c);
  return escaped;
}

/// Runs one step, and returns all that Nsight Compute wrote. It must leave the file `product`.
std::string run_step(const std::string& ncu, std::vector<std::string> words, const std::string& log_path,
                     const std::string& product, std::vector<std::string> settings = {}) {
  constexpr std::size_t most_log_bytes = 1024 * mib;
  // A user's configuration file could change what is measured and how it is printed.
  words.insert(words.begin(), {ncu, "--config-file", "off", "--log-file", log_path});
  const int status = run_in_foreground({words, std::move(settings)}).status_unless_interrupted();
  std::string log = fs::exists(log_path) ? read_text_file(log_path, most_log_bytes) : "";
  const std::vector<std::string_view> errors = log_messages(log, "ERROR");
  if (status == 0 && errors.empty() && fs::exists(product)) return log;
  if (const std::optional<std::string> explanation = explain_ncu_failure(log)) throw InputError("{}", *explanation);
  if (!errors.empty()) throw Failure("{} failed: {}", ncu, errors.front());
  throw Failure("{} ended with status {} and no result; any message of its own is above", ncu, status);
}

}  // namespace

ProfilerOutput run_nsight_compute(const std::string& ncu, const Collection& collection,
                                  const std::vector<std::string>& command) {
  const std::string program = ncu.empty() ? usual_ncu() : ncu;
  const ScratchFolder scratch;
  const std::string report = scratch.file("report.ncu-rep");

  std::vector<std::string> words = collection_options(collection);
  words.insert(words.end(), {"--export", without_macros(report)});
  // The profiler would take such a name for an option, or for a file of options.
  words.push_back(command.front().find_first_of("-@") == 0 ? "./" + command.front() : command.front());
  if (!find_executable(words.back())) throw InputError("{}: no such program", command.front());
  words.insert(words.end(), command.begin() + 1, command.end());
  const std::string log = run_step(program, words, scratch.file("log"), report);

  // Printing is a step of its own so that it can have a plain locale while the user's program keeps its own.
  words = export_options(collection);
  words.insert(words.end(), {"--import", report});
  ProfilerOutput output{.csv = run_step(program, words, scratch.file("csv"), scratch.file("csv"), {"LC_ALL=C"})};
  for (const std::string_view warning : log_messages(log, "WARNING")) {
    // Notes only repeat that clocks and caches were left alone, as was asked.
    if (!warning.starts_with("Note: ")) output.warnings.push_back(fmt::format("ncu: {}", warning));
  }
  return output;
}

}  // namespace warpstack::hardware
