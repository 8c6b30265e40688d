#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "isa/generation.hpp"

namespace warpstack::tune {

/// One of the programs in src/hardware/microbench.
struct Program {
  enum class Kind : std::uint8_t {
    /// It prints its own rows.
    plain,
    /// It also runs under the profiler, which empties the caches for it. See start.cuh.
    cold_start,
    /// It prints nothing, and its rows come from the profiler's counters.
    counted,
    /// It measures power, and runs once more under the tracer. See power.cuh.
    traced,
  };

  enum class Cards : std::uint8_t {
    all,
    /// Those with TMA, clusters and as much shared memory as Hopper.
    large_with_tma,
    hopper,
  };

  [[nodiscard]] bool suits(const isa::Generation& generation) const;

  std::string_view name;
  Cards cards = Cards::all;
  Kind kind = Kind::plain;
};

/// Describes the card, and runs before all others.
inline constexpr Program card_program{"card"};

/// The programs with these names, or all if there is none. Throws `InputError` for an unknown name.
std::vector<Program> choose_programs(const std::vector<std::string>& names);

/// Those of `tune --power`, which `choose_programs` leaves out.
std::vector<Program> power_programs();

struct SourceFile {
  std::string name;
  std::string_view text;
};

/// The programs and their headers, as they were when warpstack was built.
std::vector<SourceFile> microbenchmark_sources();

}  // namespace warpstack::tune
