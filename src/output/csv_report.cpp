#include <fmt/format.h>

#include "base/csv_text.hpp"
#include "base/lists.hpp"
#include "output/fields.hpp"
#include "output/report.hpp"
#include "run/ranks.hpp"

namespace warpstack::output {
namespace {

std::string csv_cell(const Field& field) {
  if (const auto* text = std::get_if<std::string>(&field.value)) return csv_text(*text);
  return std::visit([](const auto& number) { return fmt::to_string(number); }, field.value);
}

}  // namespace

void write_csv(const Report& report, const TextSink& out) {
  const auto fields_of = [&](const trace::Command& command, const run::KernelResult& kernel, std::uint32_t rank) {
    Fields fields = kernel_fields(command, kernel, report.settings);
    if (report.result.has_ranks()) fields.push_back({"rank", std::int64_t{rank}});
    return fields;
  };
  // Flash and sampling add columns.
  const run::KernelResult any = report.result.kernels.empty() ? run::KernelResult{} : report.result.kernels.front();
  out(joined(fields_of({.action = trace::Kernel{}}, any, 0), ",", &Field::dotted_name) + '\n');
  for (const run::Result* rank : run::all_ranks_of(report.result)) {
    for (const run::KernelResult& kernel : rank->kernels)
      out(joined(fields_of(report.trace.commands()[kernel.command], kernel, rank->rank), ",", csv_cell) + '\n');
  }
}

}  // namespace warpstack::output
