#include "trace/accelsim/line_formatter.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <iterator>
#include <numeric>
#include <utility>

#include "base/bits.hpp"
#include "trace/accelsim/grammar.hpp"
#include "trace/kernel.hpp"
#include "trace/limits.hpp"
#include "trace/listed_copy.hpp"
#include "trace/malformed.hpp"
#include "trace/tensor_map.hpp"

namespace warpstack::trace::accelsim {
namespace {

using isa::Operand;
using isa::OperandKind;

/// Accel-Sim reads no more.
constexpr std::size_t most_sources = 4;

struct FormattedOperands {
  std::vector<std::string> destinations;
  std::vector<std::string> sources;
  std::vector<std::int64_t> immediates;
  bool commits = false;

  explicit FormattedOperands(const isa::Instruction& instruction) {
    for (const Operand& operand : instruction.operands) {
      commits |= operand.kind == OperandKind::group_scoreboard;
      if (operand.kind == OperandKind::immediate) immediates.push_back(operand.value);
      if (!is_register(operand)) continue;
      const std::string name = fmt::format(" {}{}", operand.kind == OperandKind::reg ? "R" : "UR", operand.index);
      (operand.written && destinations.empty() ? destinations : sources).push_back(name);
    }
    sources.resize(std::min(sources.size(), most_sources));
  }

  /// Accel-Sim takes an mbarrier's operand from the second source, and a barrier's number from the destination.
  void arrange_for_mbarrier() {
    if (sources.size() < 2) sources.insert(sources.begin(), 2 - sources.size(), " R255");
    sources = {sources.front(), sources.back()};
  }
  void arrange_for_named_barrier() {
    if (destinations.empty()) destinations.push_back(sources.empty() ? " R255" : sources.front());
    sources.clear();
  }
};

std::string unknown_values(std::size_t registers) {
  return fmt::format("{}", fmt::join(std::vector<std::string_view>(registers, " 1 00000000"), ""));
}

void append_operand(const LaneValues& operand, LaneMask mask, int digits, std::string& out) {
  if (operand.values.size() <= 1) {
    fmt::format_to(std::back_inserter(out), " 1 {:0{}x}", operand[0], digits);
    return;
  }
  RegisterValues lanes{};
  std::size_t nth_active = 0;
  for (const int lane : SetBits(mask)) lanes[lane] = operand[nth_active++];
  out += " 32";
  for (const std::uint64_t value : lanes) fmt::format_to(std::back_inserter(out), " {:0{}x}", value, digits);
}

[[noreturn]] void refuse_copy(const Kernel& kernel, const isa::Instruction& instruction) {
  throw InputError("{}: kernel {} has a damaged copy at pc {:#06x}", printable(kernel.origin), kernel.id,
                   instruction.pc);
}

ListedCopy list_tile(const Kernel& kernel, const isa::Instruction& instruction, const TensorCopy& tile) {
  if (tile.tensor_map >= kernel.tensor_maps.size()) refuse_copy(kernel, instruction);
  const TensorMap map(kernel.tensor_maps[tile.tensor_map]);
  if (map.tile_bytes > max_copy_bytes) refuse_copy(kernel, instruction);
  ListedCopy copy(tile.mbarrier, tile.multicast, map.bytes_of(tile));
  map.for_each_row(tile, [&](Address first, std::int64_t bytes) { copy.add(first, bytes); });
  return copy;
}

ListedCopy list_range(const isa::Opcode& opcode, const BulkCopy& bulk) {
  ListedCopy copy(bulk.mbarrier, bulk.multicast, bulk.bytes);
  if (opcode.modifier(0) == isa::Mod::G) {
    copy.add(bulk.destination, bulk.bytes);
  } else if (opcode.modifier(1) != isa::Mod::S) {
    copy.add(bulk.source, bulk.bytes);
  }
  return copy;
}

ListedCopy list_copy(const Kernel& kernel, const Code& code, const isa::Instruction& instruction,
                     const Values& values) {
  const isa::Opcode& opcode = instruction.opcode;
  if (values.empty() || !code.complete_operands) return ListedCopy(values);
  if (opcode.is(isa::Trait::tensor_copy)) return list_tile(kernel, instruction, from_values<TensorCopy>(values));
  return list_range(opcode, from_values<BulkCopy>(values));
}

/// Appends the fields of a TMA line from its element size to its last address. Throws InputError if the values are
/// damaged.
void append_tma_block(const Kernel& kernel, const Code& code, const isa::Instruction& instruction, const Values& values,
                      std::string& out) {
  const ListedCopy copy = list_copy(kernel, code, instruction, values);
  // An address may stand for as much as divides every range, and larger elements keep the line short.
  std::int64_t element_bytes = 16;
  std::uint64_t listed_bytes = 0;
  Address previous = 0;
  copy.for_each_range([&](Address first, std::int64_t bytes) {
    if (listed_bytes == 0) previous = first;
    element_bytes = std::gcd(element_bytes, bytes);
    listed_bytes += bytes;
  });

  const auto text = std::back_inserter(out);
  fmt::format_to(text, " {} {:#010x} {:d}", element_bytes, copy.mbarrier, copy.multicast != 0);
  if (copy.multicast != 0) fmt::format_to(text, " {:#x}", copy.multicast);
  const bool is_tile = instruction.opcode.is(isa::Trait::tensor_copy);
  const std::uint64_t fill = is_tile ? copy.bytes - std::min(copy.bytes, listed_bytes) : 0;
  fmt::format_to(text, " {} {} 4 {:#x} {}", copy.bytes, fill, previous, listed_bytes / element_bytes);
  bool is_first = true;
  copy.for_each_range([&](Address first, std::int64_t bytes) {
    for (std::int64_t offset = 0; offset < bytes; offset += element_bytes) {
      const Address address = first + offset;
      const auto distance = static_cast<std::int64_t>(address - std::exchange(previous, address));
      if (!std::exchange(is_first, false)) fmt::format_to(text, " {}", distance);
    }
  });
}

/// The other lanes of an async copy only fill in zeros. Accel-Sim cannot say so, but a repeated address costs nothing.
void repeat_a_read_address(LaneMask mask, LaneMask reading, LaneAddresses& addresses) {
  if (reading == mask || reading == 0) return;
  const Address read = addresses[std::popcount(mask & ((reading & (0 - reading)) - 1))];
  std::size_t nth_active = 0;
  for (const int lane : SetBits(mask)) {
    addresses.listed[nth_active] = (reading >> lane & 1) != 0 ? addresses[nth_active] : read;
    ++nth_active;
  }
  addresses.strided = false;
}

}  // namespace

LineFormatter::LineFormatter(const Kernel& kernel, const Code& code, int version)
    : kernel_(&kernel),
      code_(&code),
      version_(version),
      with_source_lines_(std::ranges::any_of(code.instructions, [](const auto& one) { return one.source_line != 0; })) {
  parts_.reserve(code.instructions.size());
  for (const isa::Instruction& instruction : code.instructions) parts_.push_back(format_parts(instruction));
}

std::string LineFormatter::header(std::uint64_t stream) const {
  const Kernel& kernel = *kernel_;
  return fmt::format(
      "-kernel name = {}\n-kernel id = {}\n-grid dim = ({})\n-block dim = ({})\n-shmem = {}\n-nregs = {}\n"
      "-binary version = {}\n-cuda stream id = {}\n-shmem base_addr = {:#018x}\n-local mem base_addr = {:#018x}\n"
      "-accelsim tracer version = {}\n-enable lineinfo = {:d}\n\n"
      "#traces format = [line] PC mask dest_num [dests] opcode src_num [srcs] mem_width [addresses] immediate\n\n",
      printable(kernel.name), kernel.id, kernel.grid.text(), kernel.block.text(), kernel.shared_bytes,
      kernel.registers_per_thread, kernel.architecture, stream, kernel.shared_window, kernel.local_window, version_,
      with_source_lines_);
}

LineFormatter::Parts LineFormatter::format_parts(const isa::Instruction& instruction) const {
  using isa::OpClass;
  const isa::Opcode& opcode = instruction.opcode;
  const bool has_values = instruction.has_values && code_->has_usable_values();
  if (version_ == 5 && has_values && opcode.is(OpClass::tma_copy, OpClass::mbarrier)) {
    throw InputError("{}: version-5 text cannot hold the operands of {} in kernel {}; add --tracez, or convert to .wst",
                     printable(kernel_->origin), printable(opcode.text()), kernel_->id);
  }

  Parts parts{.location = fmt::format("{:04x} ", instruction.pc)};
  if (with_source_lines_) parts.location.insert(0, fmt::format("{} ", instruction.source_line));
  FormattedOperands operands(instruction);
  operands.immediates.resize(version_ == 5 ? std::clamp<std::size_t>(operands.immediates.size(), 1, 2) : 2);
  parts.tail = fmt::format(" {}", fmt::join(operands.immediates, " "));
  if (version_ == 6 && has_values && opcode.is(OpClass::mbarrier) && !opcode.has(isa::Mod::CCTL)) {
    parts.ending = Ending::mbarrier;
    operands.arrange_for_mbarrier();
    parts.tail += " Val" + unknown_values(operands.destinations.size() + 1);
  } else if (version_ == 6 && has_values && opcode.is(OpClass::barrier)) {
    parts.ending = Ending::named_barrier;
    operands.arrange_for_named_barrier();
  } else if (version_ == 6) {
    const std::size_t registers = operands.destinations.size() + operands.sources.size();
    const bool is_valued = opcode.is(isa::Op::HGMMA) || (opcode.is(OpClass::barrier) && registers == 0);
    parts.tail += is_valued ? " Val" + unknown_values(registers) : " NoVal";
  }

  if (has_values && opcode.is(OpClass::tma_copy)) {
    parts.ending = Ending::tma;
    parts.operation = fmt::format(" 0 {} 0", opcode.text());
    return parts;
  }
  parts.operation = fmt::format(" {}{} {} {}{}", operands.destinations.size(), fmt::join(operands.destinations, ""),
                                opcode.text(), operands.sources.size(), fmt::join(operands.sources, ""));
  if (takes_commit_flag(opcode)) parts.operation += operands.commits ? " 1" : " 0";
  parts.operation += fmt::format(" {}", instruction.has_addresses ? std::max(1, opcode.access_bytes()) : 0);
  return parts;
}

bool LineFormatter::read_values(WarpCursor& warp) {
  const std::uint32_t instruction = warp.step().instruction;
  if (!code_->instructions[instruction].has_values) return false;
  warp.read_values(values_);
  return parts_[instruction].ending == Ending::mbarrier && MaskAndLanes(values_).mask != 0;
}

std::uint32_t LineFormatter::count_lines(WarpCursor& warp) { return read_values(warp) ? 3 : 1; }

std::uint32_t LineFormatter::append_lines(WarpCursor& warp, std::string& out) {
  const auto [number, mask] = warp.step();
  const isa::Instruction& instruction = code_->instructions[number];
  const Parts& parts = parts_[number];
  const bool is_wait = read_values(warp);
  if (is_wait) out += "0000 ffffffff 0 REPLAY_START 0 0 0 0\n";
  fmt::format_to(std::back_inserter(out), "{}{:08x}{}", parts.location, mask, parts.operation);
  if (parts.ending == Ending::tma) {
    append_tma_block(*kernel_, *code_, instruction, values_, out);
  } else if (instruction.has_addresses) {
    append_addresses(warp, out);
  }

  if (parts.ending == Ending::named_barrier) {
    const auto barrier = from_values<NamedBarrier>(values_);
    fmt::format_to(std::back_inserter(out), " {} 0 Val 1 {:08x}", barrier.threads, barrier.number);
  } else {
    out += parts.tail;
  }
  if (parts.ending == Ending::mbarrier) {
    append_operand(MaskAndLanes(values_).lanes, mask, instruction.opcode.has(isa::Mod::EXCH) ? 16 : 8, out);
  }
  out += is_wait ? " \n0000 ffffffff 0 REPLAY_END 0 0 0 0\n" : " \n";
  return is_wait ? 3 : 1;
}

void LineFormatter::append_addresses(WarpCursor& warp, std::string& out) const {
  const LaneMask mask = warp.step().mask;
  if (mask == 0) {
    out += " 1 0x0 0";
    return;
  }
  LaneAddresses addresses;
  warp.read_addresses(addresses);
  const isa::Instruction& instruction = code_->instructions[warp.step().instruction];
  if (instruction.has_values && instruction.opcode.is(isa::OpClass::async_copy) && code_->complete_operands) {
    repeat_a_read_address(mask, mask & MaskAndLanes(values_).mask, addresses);
  }
  const int lanes = std::popcount(mask);
  // Accel-Sim expands a stride only over adjacent lanes, and holds it in 32 bits.
  const bool adjacent = std::countr_one(mask >> std::countr_zero(mask)) == lanes;
  if (addresses.strided && adjacent && addresses.stride == static_cast<std::int32_t>(addresses.stride)) {
    fmt::format_to(std::back_inserter(out), " 1 {:#x} {}", addresses.base, addresses.stride);
    return;
  }
  fmt::format_to(std::back_inserter(out), " 2 {:#x}", addresses[0]);
  for (std::size_t lane = 1; lane < static_cast<std::size_t>(lanes); ++lane) {
    fmt::format_to(std::back_inserter(out), " {}", static_cast<std::int64_t>(addresses[lane] - addresses[lane - 1]));
  }
}

}  // namespace warpstack::trace::accelsim
