#pragma once

#include <string_view>
#include <vector>

#include "findings/diagnosis.hpp"
#include "run/simulate.hpp"

namespace warpstack::findings {

/// A line of source.
struct Place {
  std::string file;
  std::uint32_t line = 0;

  bool operator==(const Place&) const = default;
};

/// A cause of lost time. It points into its run's result.
struct Finding {
  /// What was found in some like launches, or in the whole run.
  struct Case {
    Diagnosis diagnosis;
    /// The one that was examined, and all of them. A finding about the run has only the one that suffers most, if any.
    const run::KernelResult* kernel = nullptr;
    std::vector<const run::KernelResult*> launches;
    Time saved{};
    /// Those of its worst instructions.
    std::vector<Place> places;
    std::vector<std::uint32_t> pcs;
  };

  /// The name of its file.
  std::string_view kind;
  bool is_of_run = false;
  /// The launches of one function may have several shapes. Those that lose most come first.
  std::vector<Case> cases;
  /// The share of the run's time that a repair would save.
  double gain = 0;
  /// Otherwise the gain is an estimate from counters.
  bool is_replayed = false;

  [[nodiscard]] const Case& worst() const { return cases.front(); }
  /// The launch by which users know it: the first of the worst case, as in the tables. Null if the run has none.
  [[nodiscard]] const run::KernelResult* kernel() const {
    return worst().launches.empty() ? worst().kernel : worst().launches.front();
  }
  [[nodiscard]] std::size_t launches() const;
  /// Such as `at a.cu:3, 7`, or nothing.
  [[nodiscard]] std::string where() const;
  /// All of it in sentences.
  [[nodiscard]] std::string text() const;
};

/// What the run's counters show, with the largest estimate first. It simulates nothing.
std::vector<Finding> find_causes(const Run& run);

/// The same with each gain measured, which takes about one replay of the run for each kind that is found. A gain whose
/// replay fails stays an estimate. The run must have had no limits. Throws as `run::simulate` does.
std::vector<Finding> measure_gains(const Run& run, const run::Progress& progress = {});

}  // namespace warpstack::findings
