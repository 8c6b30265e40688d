#include "tracer/record/step_values.hpp"

#include <bit>
#include <cstring>
#include <functional>

#include "isa/operand_roles.hpp"

namespace warpstack::tracer {
namespace {

using isa::Operand;
using isa::OperandKind;

/// The last uniform register of a TMA instruction holds the multicast mask above these bits.
constexpr int multicast_shift = 16;
constexpr std::uint64_t below_multicast = (1U << multicast_shift) - 1;
constexpr std::uint64_t bulk_unit_bytes = 16;

/// The last source that stands outside brackets and is a register of either kind. Without one, RZ.
Operand last_register(const isa::Instruction& instruction) {
  const auto found = std::find_if(instruction.operands.rbegin(), instruction.operands.rend(),
                                  [](const Operand& o) { return is_register(o) && !o.in_address && !o.written; });
  return found == instruction.operands.rend() ? Operand{.index = isa::zero_register} : *found;
}

class ValueReader {
 public:
  ValueReader(const Record& record, const isa::Decoded& decoded, trace::LaneMask mask)
      : record_(record), decoded_(decoded), instruction_(decoded.instruction), mask_(mask) {}

  [[nodiscard]] trace::TensorCopy tensor_copy(TensorMaps& maps) const {
    const isa::Opcode& opcode = instruction_.opcode;
    const int block = decoded_.addresses[0].uniform;
    const std::uint16_t pointer = decoded_.addresses[1].uniform;
    TensorMaps::Map map{};
    for (std::uint32_t offset = 0; offset < map.size(); offset += 4) {
      const std::uint32_t word = record_.scalar({Scalar::Kind::memory, pointer, offset});
      std::memcpy(&map[offset], &word, sizeof word);
    }
    const int before = isa::registers_before_coordinates(opcode);
    const std::uint64_t extra = first_lane_of(last_register(instruction_));
    trace::TensorCopy copy{.tensor_map = maps.number_of(map),
                           .map_address = record_.uniform(pointer, true),
                           .shared = before >= 1 ? record_.uniform(block) : 0,
                           .mbarrier = before >= 2 ? record_.uniform(block + 1) : 0,
                           .multicast = opcode.has(isa::Mod::MULTICAST) ? extra >> multicast_shift : 0,
                           .im2col_offsets = opcode.has(isa::Mod::IM2COL) ? extra & below_multicast : 0,
                           .has_four_rows = opcode.has(isa::Mod::GATHER4, isa::Mod::SCATTER4) ? 1U : 0U};
    for (int n = 0; n < opcode.tensor_rank(); ++n) {
      copy.coordinates[n] = static_cast<std::int32_t>(record_.uniform(block + before + n));
    }
    return copy;
  }

  [[nodiscard]] trace::BulkCopy bulk_copy() const {
    const auto address = [&](const isa::MemoryOperand& in) { return record_.uniform(in.uniform, in.wide_uniform); };
    const bool multicast = instruction_.opcode.has(isa::Mod::MULTICAST);
    const std::uint64_t size = first_lane_of(last_register(instruction_));
    trace::BulkCopy copy{.source = address(decoded_.addresses.back()),
                         .bytes = (multicast ? size & below_multicast : size) * bulk_unit_bytes,
                         .multicast = multicast ? size >> multicast_shift : 0};
    if (decoded_.addresses.size() == 1) return copy;
    const isa::MemoryOperand& destination = decoded_.addresses.front();
    copy.destination = address(destination);
    if (!destination.wide_uniform) copy.mbarrier = record_.uniform(destination.uniform + 1);
    return copy;
  }

  /// The descriptors are four uniform registers. When A is in registers, it stands between them and the result.
  [[nodiscard]] trace::WarpgroupMma warpgroup_mma() const {
    const bool a_in_registers = instruction_.operands.at(1).kind == OperandKind::reg;
    const int first = instruction_.operands.at(a_in_registers ? 2 : 1).index;
    return {.a = a_in_registers ? 0 : record_.uniform(first, true), .b = record_.uniform(first + 2, true)};
  }

  [[nodiscard]] trace::NamedBarrier named_barrier() const {
    const std::vector<Operand>& operands = instruction_.operands;
    const bool counts = operands.size() > 1 && operands[1].kind != OperandKind::predicate;
    const std::uint64_t number = first_lane_of(operands[0]);
    // One register can hold both, with the count in its upper half.
    const bool packed = counts && operands[0].kind == OperandKind::reg && operands[1].kind == OperandKind::reg;
    const std::uint64_t threads = packed ? number >> 16 : counts ? first_lane_of(operands[1]) : 0;
    return {.number = number & trace::NamedBarrier::number_bits, .threads = threads & trace::NamedBarrier::thread_bits};
  }

  [[nodiscard]] trace::NamedBarrier joined_barrier() const {
    const auto logged = [&](std::size_t n) { return first_lane_of({.index = record_.site().lane_registers[n].index}); };
    return {.number = logged(0) & trace::NamedBarrier::number_bits,
            .threads = logged(1) & trace::NamedBarrier::thread_bits};
  }

  void add_operand(trace::Values& out) const {
    const Operand operand = last_register(instruction_);
    if (operand.kind == OperandKind::uniform_reg) return out.push_back(first_lane_of(operand));
    add_lanes(out, [&](std::uint64_t* lanes) { record_.read_lanes({operand.index, false}, mask_, lanes); });
  }

  void add_shared_addresses(trace::Values& out) const {
    add_lanes(out, [&](std::uint64_t* lanes) { record_.read_addresses(decoded_.addresses[0], mask_, lanes); });
  }

  void add_mbarriers(trace::Values& out) const {
    add_lanes(out, [&](std::uint64_t* lanes) {
      record_.read_lanes({decoded_.addresses[0].reg, true}, mask_, lanes);
      for (std::uint64_t& pair : std::span(lanes, std::popcount(mask_))) pair >>= 32;
    });
  }

 private:
  [[nodiscard]] std::uint64_t first_lane_of(const Operand& operand) const {
    if (operand.kind == OperandKind::immediate) return static_cast<std::uint64_t>(operand.value);
    if (operand.kind == OperandKind::uniform_reg) return record_.uniform(operand.index, operand.width == 2);
    std::uint64_t value = 0;
    record_.read_lanes({operand.index, false}, mask_ & (0 - mask_), &value);
    return value;
  }

  /// Appends `trace::LaneValues`.
  void add_lanes(trace::Values& out, auto read) const {
    const std::size_t first = out.size();
    out.resize(first + std::popcount(mask_));
    const std::span lanes = std::span(out).subspan(first);
    read(lanes.data());
    if (std::ranges::adjacent_find(lanes, std::not_equal_to()) == lanes.end()) out.resize(first + 1);
  }

  const Record& record_;
  const isa::Decoded& decoded_;
  const isa::Instruction& instruction_;
  trace::LaneMask mask_;
};

}  // namespace

std::uint64_t TensorMaps::number_of(const Map& map) {
  const std::lock_guard lock(mutex_);
  return numbers_.try_emplace(map, numbers_.size()).first->second;
}

std::vector<TensorMaps::Map> TensorMaps::all() const {
  std::vector<Map> maps(numbers_.size());
  for (const auto& [map, number] : numbers_) maps[number] = map;
  return maps;
}

void read_step_values(const Record& record, const isa::Decoded& decoded, trace::LaneMask mask, TensorMaps& maps,
                      trace::Values& out) {
  using enum trace::ValueLayout;
  out.clear();
  if (mask == 0) return;
  const ValueReader reader(record, decoded, mask);
  switch (record.site().values) {
    case none:
      return;
    case tensor_copy:
      return trace::to_values(reader.tensor_copy(maps), out);
    case bulk_copy:
      return trace::to_values(reader.bulk_copy(), out);
    case warpgroup_mma:
      return trace::to_values(reader.warpgroup_mma(), out);
    case named_barrier:
      return trace::to_values(record.site().joins_lanes ? reader.joined_barrier() : reader.named_barrier(), out);
    case mbarrier:
      out.push_back(mask & record.scalar({Scalar::Kind::outcome, decoded.instruction.operands[0].index}));
      return reader.add_operand(out);
    case async_copy:
      out.push_back(mask & record.lanes_where(record.site().condition));
      return reader.add_shared_addresses(out);
    case async_store:
      return reader.add_mbarriers(out);
    case tcgen_mma:
      return out.push_back(record.uniform(decoded.addresses.at(isa::tcgen_operand::descriptor).uniform));
    case tcgen_operand:
    case sleep:
      return reader.add_operand(out);
  }
}

}  // namespace warpstack::tracer
