#include "trace/accelsim/import.hpp"

#include <algorithm>
#include <optional>
#include <unordered_map>
#include <utility>

#include "trace/accelsim/kernel_importer.hpp"
#include "trace/accelsim/kernel_list.hpp"

namespace warpstack::trace::accelsim {
namespace {

namespace fs = std::filesystem;

class Importer {
 public:
  Importer(TraceWriter& trace, const ImportOptions& options) : trace_(&trace), options_(&options) {}

  void run(const std::vector<ListEntry>& entries) {
    for (const ListEntry& entry : entries) {
      if (const auto* path = std::get_if<fs::path>(&entry)) count_bytes(*path);
    }
    for (const ListEntry& entry : entries) {
      if (const auto* path = std::get_if<fs::path>(&entry)) {
        add_kernel(*path);
      } else if (const auto* copy = std::get_if<Copy>(&entry)) {
        trace_->add({.action = *copy});
      } else if (const auto* device = std::get_if<Device>(&entry)) {
        trace_->add_device(*device);
      } else {
        warn(std::get<ListedWarning>(entry).text);
      }
    }
    if (options_->progress) options_->progress(1);
  }

 private:
  struct KernelFile {
    /// Where it starts among the bytes of all files, for the progress.
    std::uint64_t first_byte = 0;
    /// Set once it has been imported, since a list may name it again.
    std::optional<WrittenKernel> written;
    Dim3 cluster;
  };

  void count_bytes(const fs::path& path) {
    if (files_.try_emplace(path.string(), KernelFile{.first_byte = all_bytes_}).second) all_bytes_ += File(path).size();
  }

  void add_kernel(const fs::path& path) {
    KernelFile& file = files_.at(path.string());
    LineReader lines(path, [&](std::uint64_t bytes) { report(file.first_byte + bytes); });
    lines.naming_place([&] {
      KernelHeader header = read_kernel_header(lines);
      if (options_->keep && !options_->keep(header.kernel)) return;
      if (!file.written) {
        file.written = import_kernel(lines, header, *trace_, [&](const std::string& message) {
          // The warning outlives the folder.
          const std::size_t folder = printable(path.string()).size() - printable(path.filename().string()).size();
          if (!std::exchange(warned_, true)) warn(message.substr(folder));
        });
        file.cluster = header.kernel.cluster;
      }
      header.kernel.cluster = file.cluster;
      if (!options_->record_origins) header.kernel.origin.clear();
      trace_->add({.action = std::move(header.kernel), .stream = header.stream}, *file.written);
    });
  }

  void warn(const std::string& message) {
    trace_->add_warning(message);
    if (options_->warn) options_->warn(printable(message));
  }

  void report(std::uint64_t bytes) {
    if (!options_->progress || bytes <= reported_bytes_ || bytes >= all_bytes_) return;
    reported_bytes_ = bytes;
    options_->progress(static_cast<double>(bytes) / static_cast<double>(all_bytes_));
  }

  TraceWriter* trace_;
  const ImportOptions* options_;
  std::unordered_map<std::string, KernelFile> files_;
  std::uint64_t all_bytes_ = 0;
  std::uint64_t reported_bytes_ = 0;
  bool warned_ = false;
};

}  // namespace

void import_trace(const Source& source, TraceWriter& trace, const ImportOptions& options) {
  const bool is_list = source.kind == Source::Kind::accelsim_list;
  Importer(trace, options).run(is_list ? read_kernel_list(source.path) : std::vector<ListEntry>{source.path});
}

}  // namespace warpstack::trace::accelsim
