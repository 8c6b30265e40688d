#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <numeric>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/units.hpp"
#include "isa/instruction.hpp"
#include "trace/collective.hpp"
#include "trace/launch_labels.hpp"

namespace warpstack::trace {

using isa::warp_size;

struct Dim3 {
  std::uint32_t x = 1;
  std::uint32_t y = 1;
  std::uint32_t z = 1;

  [[nodiscard]] std::uint64_t volume() const { return std::uint64_t{x} * y * z; }
  /// The position of a coordinate in a box of this size, with x counting fastest.
  [[nodiscard]] std::uint64_t index_of(const Dim3& at) const { return (std::uint64_t{at.z} * y + at.y) * x + at.x; }
  /// Such as `4,2,1`.
  [[nodiscard]] std::string text() const { return fmt::format("{},{},{}", x, y, z); }
  Dim3 operator/(const Dim3& other) const { return {x / other.x, y / other.y, z / other.z}; }
  Dim3 operator%(const Dim3& other) const { return {x % other.x, y % other.y, z % other.z}; }
  bool operator==(const Dim3&) const = default;
};

/// Memory whose lines a launch asks L2 to keep, as CUDA's access-policy window does.
struct AccessPolicyWindow {
  Address address = 0;
  std::uint64_t bytes = 0;
  /// The share of those lines that persist, in thousandths.
  std::uint32_t persisting_permille = 0;

  bool operator==(const AccessPolicyWindow&) const = default;
};

/// One launch, without its code and warps.
struct Kernel {
  /// The launch's number in the traced program. It may have gaps and repeats.
  std::uint64_t id = 0;
  std::string name;
  /// For messages: the file that the kernel came from, and the line of its launch shape if it is text.
  std::string origin;

  Dim3 grid;
  Dim3 block;
  Dim3 cluster;
  std::uint32_t registers_per_thread = 0;
  /// Static plus dynamic, per CTA.
  std::uint32_t shared_bytes = 0;
  /// The SM's shared-memory setting, where the trace knows it.
  std::optional<std::uint32_t> carveout_bytes;
  bool cooperative = false;
  bool dependent_launch = false;
  LaunchKind launch = LaunchKind::stream;
  /// 10 × major + minor of the machine code: 90 for Hopper.
  std::uint32_t architecture = 0;

  /// Where generic addresses map onto shared and local memory; 0 when unknown.
  Address shared_window = 0;
  Address local_window = 0;

  std::string layer;
  Phase phase = Phase::unknown;
  /// Open NVTX ranges, outermost first.
  std::vector<std::string> ranges;
  std::vector<std::array<std::uint8_t, 128>> tensor_maps;

  /// What the trace holds. A capture that was cut short has fewer CTAs than the grid.
  std::uint64_t traced_ctas = 0;
  std::uint64_t warp_instructions = 0;

  /// In a sampled recording: its number from `LaunchClasses`, and whether it ran unrecorded since others stand for it.
  std::uint64_t sample_class = 0;
  bool is_repeat = false;

  /// The SMs that its context may use, if those are not all of the card's, as in a green context.
  std::optional<std::uint32_t> context_sms;
  std::optional<AccessPolicyWindow> access_policy;
  /// With `context_sms`: tells that context from the program's others. 0 if the trace does not say.
  std::uint64_t context = 0;
  /// CTAs that never started, since others took over their work through cluster launch control.
  std::uint64_t cancelled_ctas = 0;

  /// It ran, and some of its work is not in the trace.
  [[nodiscard]] bool lacks_ctas() const { return !is_repeat && traced_ctas + cancelled_ctas < grid.volume(); }
  [[nodiscard]] std::uint32_t warps_per_cta() const {
    return static_cast<std::uint32_t>(divide_up<std::uint64_t>(block.volume(), warp_size));
  }
  bool operator==(const Kernel&) const = default;
};

/// A kernel's static instructions, each stored once.
struct Code {
  std::vector<isa::Instruction> instructions;
  std::vector<std::string> source_files;
  /// False for Accel-Sim traces, which leave out predicates, constants, operand widths and often uniform registers.
  bool complete_operands = false;
  /// Such a trace from Accel-Sim 2.0 still has what TMA, mbarriers and clusters need, in the layouts of values.hpp.
  bool async_operands = false;

  [[nodiscard]] bool has_usable_values() const { return complete_operands || async_operands; }
  /// The positions of the instructions, by ascending PC.
  [[nodiscard]] std::vector<std::size_t> address_order() const {
    std::vector<std::size_t> order(instructions.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](std::size_t n) { return instructions[n].pc; });
    return order;
  }
  bool operator==(const Code&) const = default;
};

/// One step of a launch. `cta` is a position in the trace's order, and `step` counts all of the warp's steps from 0.
struct StepPlace {
  std::uint64_t cta = 0;
  std::uint32_t warp = 0;
  std::uint64_t step = 0;

  bool operator==(const StepPlace&) const = default;
};

/// A word of memory that some warps wait on and others write.
struct Flag {
  struct Wait {
    StepPlace load;
    /// How many of the flag's writes had been made when the load returned. The last of those released it.
    std::uint64_t writes = 0;

    bool operator==(const Wait&) const = default;
  };

  Address address = 0;
  /// In the shared memory of the CTA that its steps belong to.
  bool shared = false;
  /// In the order in which they were made.
  std::vector<StepPlace> writes;
  std::vector<Wait> waits;

  bool operator==(const Flag&) const = default;
};

/// A CUDA array has no address, so its side of a copy is 0.
struct Copy {
  enum class Kind : std::uint8_t { host_to_device, device_to_host, device_to_device, fill };

  Kind kind = Kind::host_to_device;
  Address destination = 0;
  Address source = 0;
  /// Of all rows together, without the gaps between them.
  std::uint64_t bytes = 0;
  /// A pitched copy has several rows, and on each side they start a pitch apart.
  std::uint64_t rows = 1;
  std::uint64_t destination_pitch = 0;
  std::uint64_t source_pitch = 0;
  /// Of a copy between GPUs: the `Device::number` of each side that is not the command's own GPU.
  std::optional<std::uint32_t> destination_peer;
  std::optional<std::uint32_t> source_peer;
  /// It only leaves its data in L2, because the run is of some kernels and not of the whole program. Never stored.
  bool takes_no_time = false;

  [[nodiscard]] bool is_between_gpus() const { return destination_peer || source_peer; }
  [[nodiscard]] std::uint64_t row_bytes() const { return bytes / rows; }
  /// From the first byte of the first row to the end of the last.
  [[nodiscard]] std::uint64_t extent(std::uint64_t pitch) const { return (rows - 1) * pitch + row_bytes(); }
  bool operator==(const Copy&) const = default;
};

/// A range of device memory comes into or goes out of use. A tensor is a named range inside an allocation. A
/// release may be of part of an allocation, and one that has a name ends only that tensor.
///
/// `pinned` is host memory that kernels can reach. `managed` follows the allocation of managed memory whose pages are
/// still in the host. `peer` is memory of a GPU of another process, which this one has mapped.
struct Allocation {
  enum class Kind : std::uint8_t { allocate, release, tensor, pinned, managed, peer };

  Kind kind = Kind::allocate;
  Address address = 0;
  std::uint64_t bytes = 0;
  std::string name;
  /// Of `peer`: the `Device::uuid` of the GPU that holds it, if the recording could tell.
  std::string owner;

  bool operator==(const Allocation&) const = default;
};

/// Commands of one stream run in order. `after` adds the edges of events, graphs and host synchronisation.
struct Command {
  std::variant<Kernel, Copy, Allocation, Collective> action;
  std::uint64_t stream = 0;
  /// Positions of earlier commands that must finish first.
  std::vector<std::uint64_t> after;
  /// Its stream neither waits for the default stream nor holds that up.
  bool non_blocking = false;
  /// The `Device::number` of the GPU that it ran on.
  std::uint32_t device = 0;

  bool operator==(const Command&) const = default;
};

}  // namespace warpstack::trace
