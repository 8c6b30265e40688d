#pragma once

#include <fmt/core.h>

#include <cmath>

#include "base/parameters.hpp"

namespace warpstack::test {

/// Other values to try for a parameter, as `--set` takes them.
inline std::vector<std::string> alternatives(const Parameter& parameter) {
  if (!parameter.choices.empty()) return parameter.choices;
  if (const bool* flag = std::get_if<bool>(&parameter.given.value)) return {*flag ? "false" : "true"};
  if (std::holds_alternative<std::vector<std::int64_t>>(parameter.given.value)) return {"[3,50]"};
  const auto* const integer = std::get_if<std::int64_t>(&parameter.given.value);
  const double value = integer != nullptr ? static_cast<double>(*integer) : std::get<double>(parameter.given.value);
  std::vector<std::string> texts;
  for (const double other : {2 * value + 1, std::floor(value / 2), std::floor(value / 8), parameter.range.least,
                             16 * value, 50 * value + 50}) {
    texts.push_back(fmt::format("{}", other));
  }
  return texts;
}

}  // namespace warpstack::test
