#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/parameter_files.hpp"
#include "gpu/config/settings.hpp"
#include "power/design.hpp"

namespace warpstack::power {

struct BoardSettings {
  Section in;
  double idle = in.number("idle", "W", {0, 1e9}, "The power of a board that has a CUDA context and no work.");
  double launch = in.number("launch", "µJ", {0, 1e6}, "The energy to launch a kernel, even an empty one.");
  double limit = in.number("limit", "W", {1, 1e9}, "The power limit, which the card keeps by lowering its clock.");
};

struct VoltageSettings {
  Section in;
  double clock = in.number("clock", "MHz", {100, 1e4}, "The SM clock at whose voltage the energies hold.");
  double slope =
      in.number("slope", "", {0, 3}, "The percent by which voltage falls for each percent below `voltage.clock`.");
  double floor = in.number("floor", "", {0.1, 1}, "The lowest voltage, as a share of that at `voltage.clock`.");
  double lowest_clock =
      in.number("lowest_clock", "MHz", {1, 1e4}, "The lowest SM clock at which the curve was measured.");
};

struct HeatSettings {
  Section in;
  double idle = in.number("idle", "°C", {-50, 150}, "The chip's temperature on an idle board.");
  double resistance = in.number("resistance", "K/W", {0, 10}, "The chip's heating for each watt above `board.idle`.");
  double leakage = in.number("leakage", "W/K", {0, 1e6}, "The chip's extra leakage for each degree above `heat.idle`.");
};

/// For a card whose own energies were not measured.
struct ProcessSettings {
  Section in;
  double chip = in.number("chip", "", {0.01, 100}, "A factor on the energy of every event on the chip.");
  double memory = in.number("memory", "", {0.01, 100}, "A factor on the energy of every event in DRAM.");
};

/// What is left over belongs to the rest of the board, which is the same in every design.
struct IdleShares {
  Section in;
  double logic = in.number("logic", "", {0, 1}, "The share of `board.idle` that grows with the SMs' sub-cores.");
  double tensor = in.number("tensor", "", {0, 1}, "The share that grows with the throughput of the tensor cores.");
  double registers = in.number("registers", "", {0, 1}, "The share that grows with the register files.");
  double l1 = in.number("l1", "", {0, 1}, "The share that grows with L1 and shared memory.");
  double l2 = in.number("l2", "", {0, 1}, "The share that grows with the capacity of L2.");
  double hbm = in.number("hbm", "", {0, 1}, "The share that grows with the width of the memory bus.");
  double hbm_interface = in.number("hbm_interface", "", {0, 1}, "The share that grows with HBM's peak bandwidth.");

  [[nodiscard]] double sms() const { return logic + tensor + registers + l1; }
  [[nodiscard]] double chip() const { return sms() + l2; }
  [[nodiscard]] double memory() const { return hbm + hbm_interface; }
};

/// Of the power between `board.idle` and `board.limit`.
struct BudgetShares {
  Section in;
  double logic =
      in.number("logic", "", {0, 1}, "The share of the limit above idle that grows with the SMs' sub-cores.");
  double tensor = in.number("tensor", "", {0, 1}, "The share that grows with the throughput of the tensor cores.");
  double l2 = in.number("l2", "", {0, 1}, "The share that grows with the slices of L2.");
  double hbm = in.number("hbm", "", {0, 1}, "The share that grows with HBM's peak bandwidth.");
};

/// Only the ratio of the two acts, since the energies of the card's own arrays are measured.
struct ArraySettings {
  Section in;
  double bank = in.number("bank", "fJ/bit", {0.001, 1e6}, "The energy of an access to an SRAM array of any size.");
  double wires = in.number("wires", "fJ/bit", {0, 1e6}, "What its wires add, times the square root of its bits.");
};

/// A link idles in `board.idle`. Each trip counts for the GPU that starts it.
struct LinkEnergies {
  Section in;
  double sector = in.number("sector", "pJ", {0, 1e9}, "A sector's whole way from one GPU of a node to another.");
  double network_sector = in.number("network_sector", "pJ", {0, 1e9}, "The same to a GPU of another node.");
};

std::vector<double> declare_energies(Section& in);

/// The coefficients of one kind of card.
struct Model {
  Section in;
  std::string name = in.text("name", "What results call these coefficients.");
  bool validated =
      in.flag("validated", "Whether the coefficients were checked against other workloads on a real card.");
  int architecture =
      in.integer("architecture", "", {10, 999}, "The card's compute capability. A machine of another gets a warning.");
  BoardSettings board{in.section("board")};
  VoltageSettings voltage{in.section("voltage")};
  HeatSettings heat{in.section("heat")};
  ProcessSettings process{in.section("process")};
  Design design{in.section("design")};
  IdleShares idle{in.section("idle")};
  BudgetShares budget{in.section("budget")};
  ArraySettings array{in.section("array")};
  LinkEnergies link{in.section("link")};
  /// Picojoules, in the order of `all_events()`.
  std::vector<double> energies = declare_energies(in);
};

/// The files of `configs/power`.
std::vector<std::string> built_in_models();

/// A built-in model or a TOML file, changed by `KEY=VALUE` overrides. Both throw `InputError`.
ParameterFiles read_model_files(std::string_view name_or_path, const std::vector<std::string>& overrides = {});
Model make_model(GivenValues values);

/// When a run is simulated at the clock that the limit allows, if it would draw more.
enum class Throttling : std::uint8_t {
  never,
  /// Only if it lasts for `reaction_time`.
  once_it_reacts,
  always,
};

/// Assumed: how long a card draws more than its limit before it has lowered its clock.
inline constexpr Time reaction_time = std::chrono::milliseconds(10);

/// The model that a run uses, or why it has none.
struct Choice {
  std::optional<Model> model;
  /// What `model` was scaled from, if the machine has another design than the measured card.
  std::optional<Model> measured;
  std::string why_none;
  /// Whether the chip's temperature takes the place of a flash profile's `thermal.gpu`.
  bool heats_flash = true;
  /// Whether the limit is from an override or a file, and not the built-in one.
  bool has_own_limit = false;
  Throttling throttling = Throttling::never;
  /// The files on disk that were read.
  std::vector<std::filesystem::path> paths;
};

/// `wanted` is a built-in model, a file or `none`. If it is empty, it is the built-in model of the card that the
/// machine is most like, provided that they have one architecture. Throws `InputError`.
Choice choose_model(const gpu::Settings& machine, std::string_view wanted = {},
                    const std::vector<std::string>& overrides = {});

}  // namespace warpstack::power
