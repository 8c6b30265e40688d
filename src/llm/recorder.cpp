#include "llm/recorder.hpp"

#include <algorithm>
#include <map>

#include "base/child_process.hpp"
#include "base/error.hpp"
#include "base/json_writer.hpp"
#include "isa/disassembler.hpp"
#include "run/digest.hpp"
#include "trace/trace.hpp"

namespace warpstack::llm {
namespace {

namespace fs = std::filesystem;

std::string json_of(const Launches& launches) {
  std::string text;
  JsonWriter json([&](std::string_view piece) { text += piece; }, 0);
  json.objects(launches, [&](const Launch& launch) {
    json.key("kernel").value(launch.kernel);
    json.key("tensor").value(launch.tensor);
    json.key("layer").value(launch.layer);
    json.key("arguments").object([&] {
      for (const auto& [name, value] : launch.arguments) {
        json.key(name);
        std::visit([&](auto plain) { json.value(plain); }, value);
      }
    });
  });
  return text;
}

fs::path package_folder() { return own_program().parent_path().parent_path() / "share/warpstack/python"; }

/// That of the environment which this program is installed in, or of the repository in which it was built.
std::string find_python() {
  if (std::string chosen = environment("WARPSTACK_PYTHON"); !chosen.empty()) return chosen;
  const fs::path folder = own_program().parent_path();
  for (const char* place : {"python3", "../../.venv/bin/python3", "../../../.venv/bin/python3"}) {
    if (std::error_code ignored; fs::exists(folder / place, ignored)) return (folder / place).lexically_normal();
  }
  return "python3";
}

bool is_sound(const fs::path& file) {
  try {
    return trace::Trace::open(file).finished();
  } catch (const InputError&) {
    return false;
  }
}

[[noreturn]] void explain_failure(const std::string& python, int status, std::string errors) {
  while (errors.ends_with('\n')) errors.pop_back();
  const std::string cause =
      errors.empty() ? fmt::format("{} ended with status {}", python, status) : errors.substr(errors.rfind('\n') + 1);
  if (!cause.starts_with("ModuleNotFoundError")) throw Failure("the kernels could not be executed: {}", cause);
  throw InputError(
      "the kernels need Triton and NumPy, and {} says: {}; use 'scripts/run llm', install warpstack[llm] with pip, or "
      "name another Python in WARPSTACK_PYTHON",
      python, cause);
}

}  // namespace

std::vector<fs::path> kernel_sources() {
  std::error_code ignored;
  std::vector<fs::path> sources;
  for (const auto& entry : fs::directory_iterator(package_folder() / "warpstack/_llm", ignored)) {
    if (entry.path().extension() == ".py") sources.push_back(entry);
  }
  if (sources.empty())
    throw InputError("{}: the kernels are missing from this installation", package_folder().string());
  std::ranges::sort(sources);
  return sources;
}

Recorder::Recorder(std::string machine)
    : machine_(std::move(machine)), source_digest_(run::digest_of_files(kernel_sources())) {
  std::error_code ignored;
  const fs::path caches = isa::Disassembler::default_cache();
  if (!caches.empty()) fs::create_directories(cache_ = fs::absolute(caches / "llm"), ignored);
  if (::access(cache_.c_str(), W_OK) != 0) cache_ = stand_in_.emplace("warpstack-llm").path();
}

fs::path Recorder::trace_of(const Launches& launches) const {
  return cache_ / (run::digest_of(source_digest_ + machine_ + json_of(launches)) + ".wst");
}

void Recorder::record(std::span<const Launches> traces) const {
  std::map<fs::path, std::string> missing;
  for (const Launches& launches : traces) {
    if (const fs::path file = trace_of(launches); !is_sound(file)) missing[file.filename()] = json_of(launches);
  }
  if (missing.empty()) return;

  // Other processes see a trace only once it is whole.
  const TemporaryFolder folder("recording", cache_);
  std::string requests;
  for (const auto& [file, launches] : missing)
    requests += fmt::format("{}{}: {}", requests.empty() ? '{' : ',', json_string(file.string()), launches);
  const std::string python = find_python();
  const std::string other_packages = environment("PYTHONPATH");
  ChildProcess child(
      {.command = {python, "-m", "warpstack._llm", folder.path(), machine_},
       .variables = {"PYTHONPATH=" + package_folder().string() + (other_packages.empty() ? "" : ":") + other_packages,
                     "PYTHONSAFEPATH=1", "WARPSTACK_PROGRAM=" + own_program().string()}},
      requests + '}');
  std::optional<int> status;
  while (!status) status = child.wait(std::chrono::seconds(1));
  if (*status != 0) explain_failure(python, *status, child.errors());
  for (const auto& [file, launches] : missing) fs::rename(folder / file, cache_ / file);
}

}  // namespace warpstack::llm
