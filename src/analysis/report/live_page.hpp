#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/json_writer.hpp"

namespace warpstack::analysis {

/// What a page shows of the JSON of `live`.
struct LiveRun {
  struct Row {
    std::string name;
    double launches = 0;
    double gpu_ns = 0;
  };

  std::string profile;
  std::string mode;
  std::vector<std::pair<std::string, double>> figures;
  std::vector<Row> kernels;
  std::vector<Row> tensors;
  /// Its error comes first.
  std::vector<std::string> warnings;
};

/// Nothing if the file is anything else. Throws `InputError` if it is such a report, but a damaged one.
std::optional<LiveRun> read_live_run(const std::filesystem::path& path);
void write_live_page(const LiveRun& run, const TextSink& out);

}  // namespace warpstack::analysis
