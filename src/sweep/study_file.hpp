#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace warpstack::sweep {

inline constexpr std::size_t most_points = 100'000;
inline constexpr std::string_view parameter_prefix = "set.";
inline constexpr std::string_view label_prefix = "label.";

/// Without either prefix.
std::string_view short_key(std::string_view key);

/// The value that one key of a study has at one point.
struct Choice {
  /// An option of `sim` or `llm` such as `flash_mode`, `set.` and a parameter, or `label.` and a name of the user's.
  std::string key;
  /// Several for an option that is repeated, and for a parameter that is a list.
  std::vector<std::string> words;
  bool is_number = false;
  /// `FILE:LINE`.
  std::string place;
  /// Of the number of a case: what that case sets.
  std::string meaning;

  /// The words as one.
  [[nodiscard]] std::string text() const;
};

/// One row of a study's results.
struct Point {
  std::vector<Choice> choices;

  /// Null if the point leaves that key at its default.
  [[nodiscard]] const Choice* find(std::string_view key) const;
  /// `default` if it has no such key.
  [[nodiscard]] std::string text_of(std::string_view key) const;
};

/// A study file, with its lists multiplied out. docs/guides/sweeps.md describes the file.
struct Study {
  std::filesystem::path path;
  /// Every key that some point has, in the order of the file.
  std::vector<std::string> keys;
  /// Those that tell the points apart: the labels, and the keys with several values.
  std::vector<std::string> axes;
  std::vector<Point> points;
  /// The values that the file gives for the runs with which others are compared.
  std::vector<Choice> baseline;

  /// Host threads for each run.
  int threads = 1;
  /// How often a run that was killed is started again.
  int retries = 2;
  std::vector<std::string> sbatch_options;
  /// Every run loads them all. Paths start from the study's folder.
  std::vector<std::string> plugins;

  /// Whether its runs are of `llm`, and not of `sim`.
  [[nodiscard]] bool is_of_models() const { return points.front().find("model") != nullptr; }
};

/// Throws `InputError`.
Study read_study(const std::filesystem::path& path);

}  // namespace warpstack::sweep
