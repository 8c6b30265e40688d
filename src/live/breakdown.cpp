#include "live/breakdown.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "base/archive.hpp"
#include "base/output_file.hpp"
#include "base/text_file.hpp"

namespace warpstack::live {
namespace {

constexpr std::string_view breakdown_prefix = "breakdown-";

void add_to(Breakdown::Row& row, const Breakdown::Row& more) {
  row.launches += more.launches;
  row.gpu_ns += more.gpu_ns;
}

}  // namespace

void Breakdown::add(const std::string& kernel, const std::vector<Tensor>& used, double gpu_ns) {
  add_to(kernels[kernel], {1, gpu_ns});
  if (used.empty()) add_to(tensors["(none among the parameters)"], {1, gpu_ns});
  double bytes = 0;
  for (const Tensor& tensor : used) bytes += static_cast<double>(tensor.bytes);
  for (const Tensor& tensor : used)
    add_to(tensors[tensor.name], {1, gpu_ns * static_cast<double>(tensor.bytes) / bytes});
}

void Breakdown::leave_in(const std::filesystem::path& folder) const {
  Archive archive;
  archive.carry(*this);
  // The process may be killed at any time.
  const std::filesystem::path unfinished = folder / fmt::format("unfinished-{}", ::getpid());
  write_file(unfinished, archive.saved());
  std::filesystem::rename(unfinished, folder / fmt::format("{}{}", breakdown_prefix, ::getpid()));
}

Breakdown Breakdown::of_all_in(const std::filesystem::path& folder) {
  Breakdown sum;
  for (const std::filesystem::directory_entry& entry : std::filesystem::directory_iterator(folder)) {
    if (!entry.path().filename().string().starts_with(breakdown_prefix)) continue;
    const std::string saved = bytes_of_file(entry.path());
    const Breakdown one = Archive(saved).carry(Breakdown{});
    for (const auto& [name, row] : one.kernels) add_to(sum.kernels[name], row);
    for (const auto& [name, row] : one.tensors) add_to(sum.tensors[name], row);
  }
  return sum;
}

std::vector<std::pair<std::string, Breakdown::Row>> by_time(const Breakdown::Table& table) {
  std::vector<std::pair<std::string, Breakdown::Row>> rows(table.begin(), table.end());
  std::stable_sort(rows.begin(), rows.end(),
                   [](const auto& a, const auto& b) { return a.second.gpu_ns > b.second.gpu_ns; });
  return rows;
}

}  // namespace warpstack::live
