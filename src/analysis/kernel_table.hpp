#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/timeline.hpp"

namespace warpstack::analysis {

inline constexpr double no_value = std::numeric_limits<double>::quiet_NaN();
inline bool has_value(double value) { return !std::isnan(value); }

/// The size of a grid or a CTA.
using Shape = std::array<std::uint32_t, 3>;

struct HotInstruction {
  std::uint64_t pc = 0;
  std::string opcode;
  std::string file;
  std::uint64_t line = 0;
  double executed = 0;
  double stall_cycles = 0;
};

/// Which launch of which kernel. A file may leave out any of it.
struct Launch {
  /// For messages: the file, and the line if there is one.
  std::string place;
  /// The program, where one study holds several.
  std::string workload;
  /// Its number in the trace.
  std::optional<std::uint64_t> id;
  std::string name;
  std::optional<Shape> grid;
  std::optional<Shape> block;

  /// Such as `(8, 1, 1) x (256, 1, 1)`, or nothing if it is not known.
  [[nodiscard]] std::string shape_text() const;
  /// The cells under `launch_csv_headings`.
  [[nodiscard]] std::string csv_cells() const;
};
inline constexpr std::string_view launch_csv_headings = "id,name,grid.x,grid.y,grid.z,block.x,block.y,block.z";

/// What a simulation or a measurement says about one launch.
struct KernelRecord {
  Launch launch;
  std::string layer;
  std::string bound;
  std::string occupancy_limit;
  /// By the columns of its table.
  std::vector<double> values;
  Timeline timeline;
  std::vector<HotInstruction> hot_instructions;
  /// In a summary, how many launches the values are the mean of. 0 for a single launch.
  std::uint64_t invocations = 0;

  [[nodiscard]] double value(std::optional<std::size_t> column) const {
    return column && *column < values.size() ? values[*column] : no_value;
  }
  void set(std::size_t column, double value);
};

/// The names of a table's numbers, in order of appearance. Nested keys are joined with a dot, as in `stalls.barrier`.
class Columns {
 public:
  static constexpr std::size_t most = 1024;

  /// Finds or adds a column. Throws `InputError` with `place` if there are too many.
  std::size_t add(std::string_view name, std::string_view place);
  [[nodiscard]] std::optional<std::size_t> find(std::string_view name) const;
  [[nodiscard]] const std::vector<std::string>& names() const { return names_; }

 private:
  std::vector<std::string> names_;
  std::map<std::string, std::size_t, std::less<>> positions_;
};

/// The one form of every list of kernels, whether simulated or measured. It knows no counter by name, so a new counter
/// is correlated and reported as soon as files hold it.
struct KernelTable {
  static constexpr std::size_t most_kernels = 1 << 20;

  Columns columns;
  /// In order of launch.
  std::vector<KernelRecord> kernels;
  /// The simulated machine or the real card.
  std::string device;
  /// Whether each kernel began with empty caches.
  std::optional<bool> cold;
  /// For each column that holds something other than numbers, the message to give if the column is needed.
  std::map<std::string, std::string, std::less<>> faults;
  std::vector<std::string> warnings;

  /// Throws the column's fault as an `InputError`, if it has one.
  void refuse_faulty(std::string_view column) const;
  /// Whether any kernel has a value there.
  [[nodiscard]] bool holds(std::string_view column) const;
  /// For a kernel from a file. Throws `InputError` with its place if there are too many.
  void add(KernelRecord kernel);
  void append(KernelTable other);
  /// Gives the first of these kernels the mean values of all, each weighted by its invocations.
  void average_into_first(const std::vector<std::size_t>& rows);
};

/// Whether the column is an outcome that a model can get wrong, rather than a fact of the launch or the measurement.
bool is_counter(std::string_view column);

/// The collectives of one kind, size and method, added up.
struct LikeCollectives {
  /// The kind, the size of the group, the bytes, and the algorithm with its protocol.
  using Key = std::tuple<std::string, double, double, std::string>;

  double calls = 0;
  double duration_ns = 0;
  double exposed_ns = 0;
};

/// What a result says about several GPUs.
struct NodeRecord {
  double gpus = 1;
  double shown_rank = 0;
  /// The number and the times of each, by their keys.
  std::vector<std::map<std::string, double>> ranks;
  std::map<LikeCollectives::Key, LikeCollectives> collectives;
};

struct FindingRecord {
  /// Its kernel's id and name, unless it is about the whole run.
  std::optional<std::uint64_t> kernel;
  std::string name;
  std::uint64_t function = 0;
  double launches = 0;
  std::string title;
  std::string where;
  std::string evidence;
  std::string advice;
  double gain = 0;
  bool is_replayed = false;
  /// Of its worst instruction.
  std::optional<std::uint64_t> pc;
};

/// A function of the source view.
struct SourceRecord {
  std::uint64_t kernel = 0;
  std::string name;
  /// Its findings have the same number.
  std::uint64_t function = 0;
  double duration_ns = 0;
  /// All of it, which only the page's script looks into.
  std::string json;
};

/// What `sim` wrote. Of a CSV file, there is only the table.
struct RunResult {
  KernelTable table;
  /// By the table's columns.
  KernelRecord total;
  std::string trace_path;
  /// The machine's parameters and the run's options, by dotted key, spelled as in JSON.
  std::map<std::string, std::string> settings;
  /// The roofs of the roofline.
  std::map<std::string, double> peaks;
  NodeRecord node;
  /// None if the file is of a kind or an age that has no findings.
  std::optional<std::vector<FindingRecord>> findings;
  std::vector<SourceRecord> source;
};

}  // namespace warpstack::analysis
