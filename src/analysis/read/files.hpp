#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <variant>

#include "analysis/correlate/correlation.hpp"
#include "analysis/kernel_table.hpp"

namespace warpstack::analysis {

using Document = std::variant<RunResult, Correlation>;

/// Reads the JSON of `sim` or of `correlate`. Keys that it does not know are left alone. Throws `InputError`.
Document read_json_document(const std::string& file, std::string_view text);

/// The same for a file of any size, in UTF-8.
Document read_json_file(const std::filesystem::path& path);

/// What the JSON of `sim` or `llm` says of the whole run.
struct RunFigures {
  /// In order, as dotted keys and JSON literals. Those of `total` have no prefix.
  std::vector<std::pair<std::string, std::string>> values;
  std::vector<std::string> warnings;
};

/// Throws `Failure`.
RunFigures read_run_figures(const std::filesystem::path& path);

/// Reads the JSON of `sim` or `correlate`, a CSV with a row for each kernel, or an export of Nsight Compute, whichever
/// the content shows it to be. Throws `InputError`.
Document read_document(const std::filesystem::path& path);

/// The same, for a file that must list kernels.
RunResult read_kernels(const std::filesystem::path& path);

/// The same, for the text of a CSV file.
KernelTable read_csv_kernels(const std::string& file, std::string_view text);

}  // namespace warpstack::analysis
