#pragma once

#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "llm/model.hpp"
#include "trace/collective.hpp"

namespace warpstack::llm {

/// A call of one of the launchers in python/warpstack/_llm.
struct Launch {
  using Arguments = std::vector<std::pair<std::string_view, std::variant<Count, std::string_view>>>;

  std::string_view kernel;
  Arguments arguments;
  /// What the trace calls its weight or KV cache, and its layer.
  std::string tensor = "stored";
  std::string layer;
};

/// One kernel or collective of a step.
///
/// A kernel's work is so many equal *units*, of which the GPU takes a *round* at a time, and each unit is a loop of so
/// many *steps*. So a launch with fewer of both can stand for it.
struct Operator {
  /// Within its layer, as in `mlp.down_proj`.
  std::string name;
  std::function<Launch(Count units, Count steps)> launch;
  Count units = 1;
  Count units_per_round = 1;
  Count steps = 1;
  /// With fewer, its pipeline does not fill.
  Count least_steps = 1;
  /// What simulating a step of one unit costs: the bytes that it moves, or more if it has many instructions.
  Count step_effort = 0;

  /// Its weight or KV cache, by its name within the layer. Empty if it has none.
  std::string tensor;
  Count tensor_bytes = 0;
  /// The share of the tensor that it reads. Which part that is, nothing knows in advance.
  double used_share = 1;
  Count input_bytes = 0;
  Count output_bytes = 0;

  /// In place of a launch.
  std::optional<trace::Collective> collective;

  [[nodiscard]] double rounds() const { return static_cast<double>(units) / static_cast<double>(units_per_round); }
};

}  // namespace warpstack::llm
