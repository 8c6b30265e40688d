#include "run/sampling/cta_walker.hpp"

#include <algorithm>

#include "base/bits.hpp"
#include "trace/limits.hpp"
#include "trace/listed_copy.hpp"

namespace warpstack::run {
namespace {

void keep_distinct(std::vector<std::uint64_t>& numbers) {
  std::ranges::sort(numbers);
  numbers.erase(std::unique(numbers.begin(), numbers.end()), numbers.end());
}

bool writes_global_memory(const isa::Opcode& opcode) {
  return opcode.is(isa::OpClass::store, isa::OpClass::atomic, isa::Op::UTMASTG, isa::Op::UTMAREDG) ||
         (opcode.is(isa::Trait::bulk_copy) && opcode.modifier(0) == isa::Mod::G);
}

}  // namespace

CtaWalker::CtaWalker(const trace::Trace& trace, std::size_t command)
    : kernel_(std::get<trace::Kernel>(trace.commands()[command].action)),
      reader_(trace.read_kernel(command)),
      warps_(kernel_.warps_per_cta()) {
  const trace::Code& code = reader_->code();
  for (const isa::Instruction& instruction : code.instructions) {
    Use& use = uses_.emplace_back(Use{Access::none, instruction.has_addresses, instruction.has_values});
    if (!use.has_addresses && !use.has_values) continue;
    const isa::Opcode& opcode = instruction.opcode;
    use.writes = writes_global_memory(opcode);
    use.needs_valid_address = opcode.is(isa::Op::LDG, isa::Op::STG, isa::Op::ATOMG, isa::Op::RED, isa::Op::REDG);
    use.lists_reading_lanes = opcode.is(isa::OpClass::async_copy) && use.has_values && code.has_usable_values();
    if (use.has_values && code.has_usable_values() && opcode.is(isa::OpClass::tma_copy)) {
      use.access = !code.complete_operands              ? Access::listed
                   : opcode.is(isa::Trait::tensor_copy) ? Access::tile
                                                        : Access::range;
    } else if (use.has_addresses && opcode.is(isa::MemorySpace::global, isa::MemorySpace::generic)) {
      use.access = Access::lanes;
    }
  }
}

const CtaWork& CtaWalker::walk(std::uint64_t cta, std::uint64_t most_steps) {
  work_.steps = distinct_lines_ = 0;
  work_.has_null_access = false;
  work_.lines.clear();
  work_.written_lines.clear();
  reader_->open_cta(cta, warps_);
  for (trace::WarpCursor& warp : warps_) {
    for (std::uint64_t n = 0; n < most_steps && !warp.done(); ++n, warp.advance(), ++work_.steps) take_step(warp);
  }
  keep_distinct(work_.lines);
  keep_distinct(work_.written_lines);
  return work_;
}

void CtaWalker::take_step(trace::WarpCursor& warp) {
  const trace::Step step = warp.step();
  const Use use = uses_[step.instruction];
  if (use.has_addresses && step.mask != 0) warp.read_addresses(addresses_);
  if (use.has_values) warp.read_values(values_);
  if (use.access == Access::none || step.mask == 0) return;
  step_writes_ = use.writes;
  if (use.access != Access::lanes) return add_copy(use.access);
  const trace::LaneMask accessing = use.lists_reading_lanes ? trace::MaskAndLanes(values_).mask : step.mask;
  std::size_t nth_active = 0;
  for (const int lane : SetBits(step.mask)) {
    const Address address = addresses_[nth_active++];
    if ((accessing >> lane & 1) == 0) continue;
    work_.has_null_access |= use.needs_valid_address && address == 0;
    add_address(address);
  }
}

void CtaWalker::add_copy(Access access) {
  if (access == Access::listed) {
    trace::ListedCopy(values_).for_each_range(
        [this](Address first, std::int64_t bytes) { gpu::append_range(first, bytes, copied_); });
  } else if (access == Access::range) {
    const auto copy = trace::from_values<trace::BulkCopy>(values_);
    // Shared addresses have 32 bits.
    const Address global = std::max(copy.source, copy.destination);
    if (global >> 32 != 0)
      gpu::append_range(global, std::min<std::uint64_t>(copy.bytes, trace::max_copy_bytes), copied_);
  } else if (const auto copy = trace::from_values<trace::TensorCopy>(values_);
             copy.tensor_map < kernel_.tensor_maps.size()) {
    const trace::TensorMap map(kernel_.tensor_maps[copy.tensor_map]);
    if (map.tile_bytes <= trace::max_copy_bytes) gpu::append_tile(map, copy, copied_);
  }
  for (; !copied_.empty(); copied_.pop()) add_address(gpu::number_of(copied_.front().line) * line_bytes);
}

void CtaWalker::add_address(Address address) {
  const std::uint64_t line = address / line_bytes;
  const auto is_latest = [&](const auto& lines) { return !lines.empty() && lines.back() == line; };
  if (is_latest(step_writes_ ? work_.written_lines : work_.lines)) return;
  work_.lines.push_back(line);
  if (step_writes_) work_.written_lines.push_back(line);
  // Memory follows the lines, and not how often a loop comes back to them.
  if (work_.lines.size() < 2 * distinct_lines_ + mib) return;
  keep_distinct(work_.lines);
  keep_distinct(work_.written_lines);
  distinct_lines_ = work_.lines.size();
}

void TouchedMemory::add(const CtaWork& work) {
  std::uint64_t latest = ~std::uint64_t{0};
  for (const std::uint64_t line : work.lines) {
    const std::uint64_t block = line / (block_bytes / line_bytes);
    if (std::exchange(latest, block) != block && blocks_.insert(block).second) new_blocks_.push_back(block);
  }
}

std::vector<trace::AddressRange> TouchedMemory::take_new_ranges() {
  std::ranges::sort(new_blocks_);
  std::vector<trace::AddressRange> ranges;
  for (const std::uint64_t block : std::exchange(new_blocks_, {})) {
    if (ranges.empty() || ranges.back().end != block * block_bytes) ranges.push_back({block * block_bytes});
    ranges.back().end = (block + 1) * block_bytes;
  }
  return ranges;
}

}  // namespace warpstack::run
