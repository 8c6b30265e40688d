#pragma once

#include <string>
#include <vector>

#include "base/text_sink.hpp"
#include "sweep/run_folder.hpp"
#include "sweep/study_file.hpp"

namespace warpstack::sweep {

/// How one point of a study came out.
struct Outcome {
  std::string run;
  State state = State::waiting;
  std::string error;
  /// JSON literals, by `Results::columns`. One that the run lacks is empty or past the end.
  std::vector<std::string> figures;
  std::vector<std::string> warnings;
};

struct Results {
  std::vector<std::string> columns;
  /// By `Study::points`.
  std::vector<Outcome> outcomes;
};

/// `runs` has a folder for each point.
Results collect_results(const std::vector<RunFolder>& runs);

/// For a CSV file. It is empty for null.
std::string cell_of(const Choice* choice);
/// For people: the point's value on one axis.
std::string name_at(const Point& point, std::string_view key);
/// The point's value on each axis, as in `gpu=h200 dram.clock=1300`.
std::string describe(const Study& study, const Point& point);

/// Each warning once, with the runs that gave it.
std::vector<std::string> describe_warnings(const Study& study, const Results& results);

void write_csv(const Study& study, const Results& results, const TextSink& out);
/// One web page, with the main figures plotted against each axis.
void write_page(const Study& study, const Results& results, const TextSink& out);

}  // namespace warpstack::sweep
