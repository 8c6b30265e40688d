#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace warpstack::live {

/// Where the GPU's time in modelled launches went.
struct Breakdown {
  struct Row {
    std::uint64_t launches = 0;
    double gpu_ns = 0;
  };
  using Table = std::map<std::string, Row>;
  /// A range that a launch's parameters point into.
  struct Tensor {
    std::string name;
    std::uint64_t bytes = 0;
  };

  Table kernels;
  Table tensors;

  /// The tensors share the time by their size.
  void add(const std::string& kernel, const std::vector<Tensor>& used, double gpu_ns);

  /// Replaces what this process has left there. Throws Failure.
  void leave_in(const std::filesystem::path& folder) const;
  /// The sum of what all processes have left.
  static Breakdown of_all_in(const std::filesystem::path& folder);

  void serialize(auto& archive) { archive(kernels, tensors); }
};

/// The rows, from the longest time down.
std::vector<std::pair<std::string, Breakdown::Row>> by_time(const Breakdown::Table& table);

}  // namespace warpstack::live
