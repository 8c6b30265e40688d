#include "output/rows.hpp"

#include <algorithm>

#include "base/text_table.hpp"
#include "run/figures.hpp"
#include "run/like_launches.hpp"
#include "trace/kernel_name.hpp"

namespace warpstack::output {
namespace {

Row row_of(const Report& report, std::span<const run::KernelResult* const> like) {
  const trace::Kernel& first = report.launch_of(*like.front());
  return {std::to_string(first.id), trace::short_name(first.name), like.size(),
          like.size() == 1 ? like.front()->figures : run::sum_of(like, report.settings),
          std::ranges::max(like, {}, [](const auto* kernel) { return kernel->figures.duration; })};
}

Rows with_total(Rows rows, const run::Result& result) {
  if (result.kernels.size() != 1) rows.push_back({"all", "", result.kernels.size(), result.total});
  return rows;
}

}  // namespace

Rows rows_of_all_launches(const Report& report) {
  Rows rows;
  for (const run::KernelResult& kernel : report.result.kernels) {
    if (kernel.estimated != run::Estimated::repeat) rows.push_back(row_of(report, std::array{&kernel}));
  }
  return with_total(std::move(rows), report.result);
}

Rows rows_of_summary(const Report& report) {
  constexpr std::size_t most_rows = 10;
  const std::vector<run::LikeLaunches> groups = run::group_like_launches(report.trace, report.result.kernels);
  const std::size_t listed = groups.size() <= most_rows ? groups.size() : most_rows - 1;
  Rows rows;
  for (const run::LikeLaunches& group : std::span(groups).first(listed)) rows.push_back(row_of(report, group.kernels));
  std::vector<const run::KernelResult*> rest;
  for (const run::LikeLaunches& group : std::span(groups).subspan(listed))
    rest.insert(rest.end(), group.kernels.begin(), group.kernels.end());
  if (!rest.empty()) {
    rows.push_back(
        {"rest", counted(groups.size() - listed, "other kernel"), rest.size(), run::sum_of(rest, report.settings)});
  }
  return with_total(std::move(rows), report.result);
}

}  // namespace warpstack::output
