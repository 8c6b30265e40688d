#pragma once

#include <filesystem>
#include <fstream>
#include <vector>

#include "flash/device.hpp"

namespace warpstack::live {

/// The requests of one process, in a file of its own, as a trace that `flash replay` reads.
class RequestLog {
 public:
  /// The logs that processes have left in a folder, the longest first.
  static std::vector<std::filesystem::path> all_in(const std::filesystem::path& folder);

  explicit RequestLog(std::filesystem::path folder) : folder_(std::move(folder)) {}

  // These throw Failure if the file cannot be written.
  void add(flash::Request request);
  void flush();

 private:
  std::filesystem::path folder_;
  std::ofstream file_;
  Time latest_{};
};

}  // namespace warpstack::live
