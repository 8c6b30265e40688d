#include "tracer/record/logging_code.hpp"

#include <cstddef>
#include <utility>

#include "instrument/patch.hpp"
#include "instrument/scratch.hpp"
#include "tracer/record/timeouts.hpp"

namespace warpstack::tracer {
namespace {

using isa::Assembler;
using isa::Register;
using Comparison = Assembler::Comparison;
using Scope = Assembler::Scope;
using Size = Assembler::Size;

/// True in the one lane that acts for the warp.
constexpr isa::Predicate leader{0};
constexpr isa::Predicate spare_predicate{1};

/// Writes the machine code of one probe. log_layout.hpp describes what it stores.
class ProbeWriter {
 public:
  ProbeWriter(const Plan& plan, const log_layout::Place& log, const instrument::Scratch& scratch,
              std::uint32_t site_number)
      : plan_(plan),
        log_(log),
        scratch_(scratch),
        site_(plan.sites[site_number]),
        site_number_(site_number),
        generation_(*plan.kernel.generation),
        code_(generation_) {}

  std::vector<isa::Word> write() {
    scratch_.enter(code_);
    code_.ballot(active_, isa::always);
    choose_leader();
    find_cta();
    reserve_record();
    store_header();
    store_scalars();
    store_lane_registers();
    if (site_.takes_from_queue) await_grant();
    scratch_.leave(code_);
    return code_.words();
  }

 private:
  void choose_leader() {
    code_.highest_bit(temporary_, active_);
    code_.read_special(cta_, generation_.special.lane);
    code_.compare(leader, cta_, Comparison::equal, temporary_);
  }

  void find_cta() {
    linear_number(cta_, generation_.special.cta_x, generation_.constants.grid_x, generation_.constants.grid_y);
  }

  /// (z × size y + y) × size x + x. Uses the upper half of the quad.
  void linear_number(Register to, std::uint16_t x, std::uint32_t size_x, std::uint32_t size_y) {
    const Register size = scratch_.quad + 2;
    const Register coordinate = scratch_.quad + 3;
    code_.read_special(to, x + 2);
    for (const auto& [special, constant] : {std::pair<std::uint16_t, std::uint32_t>(x + 1, size_y), {x, size_x}}) {
      code_.load_constant(size, constant);
      code_.read_special(coordinate, special);
      code_.multiply_add(to, to, size, coordinate);
    }
  }

  /// Points `address_` at the part of an array that belongs to the CTA's ring.
  void select_for_ring(Address array, std::uint32_t spacing) {
    code_.bit_and(temporary_, cta_, log_layout::rings - 1);
    code_.move_address(address_, array);
    code_.multiply_add_wide(address_, temporary_, spacing, address_);
  }

  /// Leaves the record's address in `address_`, once the host has freed its room.
  void reserve_record() {
    static_assert(offsetof(log_layout::Cursor, limit) == 0 && offsetof(log_layout::Cursor, reserved) == 4);
    const Register limit = scratch_.quad + 2;
    const Register start = scratch_.quad + 3;
    const std::uint32_t bytes = site_.words() * log_layout::word_bytes;
    select_for_ring(log_.cursors, log_layout::control_bytes);
    code_.move(limit, 0U);
    code_.move(start, bytes);
    code_.when(leader).fetch_add(limit, address_, limit);

    // All lanes branch alike, so the warp does not diverge.
    const std::size_t check = code_.here();
    code_.multiply_add(temporary_, start, -1, limit);
    code_.compare(spare_predicate, temporary_, Comparison::less, static_cast<std::int32_t>(bytes), leader);
    code_.any(spare_predicate, spare_predicate);
    const std::size_t has_room = code_.here();
    code_.when(!spare_predicate).branch(0);
    select_for_ring(log_.host_memory, log_layout::control_bytes);
    code_.when(leader).load_global(Size::bits32, Scope::system, limit, address_, 0);
    select_for_ring(log_.cursors, log_layout::control_bytes);
    code_.when(leader).store_global(Size::bits32, Scope::gpu, address_, 0, limit);
    code_.branch(static_cast<std::ptrdiff_t>(check));
    code_.land(has_room);

    code_.highest_bit(temporary_, active_);
    code_.shuffle(start, start, temporary_);
    if (site_.takes_from_queue) scratch_.spill(code_, start);
    code_.bit_and(start, start, log_.ring_bytes - 1);
    select_for_ring(log_.host_memory + log_.ring_offset(0), log_.ring_offset(1) - log_.ring_offset(0));
    code_.multiply_add_wide(address_, start, 1, address_);
  }

  /// Only the leader stores: a second lane's copy of a word could arrive after the host has cleared the first.
  void store_for_warp(Size size, std::size_t word) {
    code_.when(leader).store_global(size, Scope::system, address_, byte_offset(word), scratch_.quad);
  }

  void store_header() {
    const Register quad = scratch_.quad;
    const auto& constants = generation_.constants;
    linear_number(quad + 1, generation_.special.thread_x, constants.block_x, constants.block_y);
    code_.bit_or(quad + 1, quad + 1, log_layout::tag | site_number_ << log_layout::thread_bits);
    if (plan_.timed) code_.read_timer(quad + 2);
    code_.bit_or(quad + 3, plan_.timed ? quad + 2 : isa::no_register, 1);
    code_.move(quad + 2, active_);
    store_for_warp(Size::bits128, 0);
  }

  void store_scalars() {
    if (site_.logs_outcome) scratch_.reload(code_, earlier_predicates_);
    const std::vector<Scalar>& scalars = site_.scalars;
    for (std::size_t n = 0; n < scalars.size(); ++n) {
      const Register word = scratch_.quad + (n % 2 == 0 ? 0 : 2);
      compute(word, scalars[n]);
      code_.move(word + 1, log_layout::tag);
      if (n % 2 == 1) store_for_warp(Size::bits128, log_layout::header_words + n - 1);
    }
    if (scalars.size() % 2 == 1) store_for_warp(Size::bits64, log_layout::header_words + scalars.size() - 1);
  }

  /// May use the register after `to`.
  void compute(Register to, const Scalar& scalar) {
    switch (scalar.kind) {
      case Scalar::Kind::predicate:
      case Scalar::Kind::uniform_predicate:
      case Scalar::Kind::outcome:
        load_predicate(to, scalar);
        return code_.ballot(to, spare_predicate);
      case Scalar::Kind::uniform:
        return code_.move_uniform(to, scalar.index);
      case Scalar::Kind::memory:
        return load_memory(to, scalar);
      case Scalar::Kind::constant:
        return code_.load_constant(to, scalar.offset);
      case Scalar::Kind::special:
        return code_.read_special(to, scalar.index);
    }
  }

  /// Copies one of the program's predicates into `spare_predicate`.
  void load_predicate(Register temporary, const Scalar& scalar) {
    if (scalar.kind == Scalar::Kind::uniform_predicate) return code_.move_uniform(spare_predicate, scalar.index);
    const bool earlier = site_.logs_outcome && scalar.kind == Scalar::Kind::predicate;
    code_.bit_and(temporary, earlier ? earlier_predicates_ : scratch_.predicates, 1U << scalar.index);
    code_.compare(spare_predicate, temporary, Comparison::not_equal, isa::no_register);
  }

  /// The pointer may be anything if the instruction does not run.
  void load_memory(Register to, const Scalar& scalar) {
    const Condition guard = site_.guard();
    isa::Predicate runs = guard.scalar ? spare_predicate : isa::always;
    runs.negated = guard.negated;
    if (guard.scalar) {
      load_predicate(to, site_.scalars[*guard.scalar]);
      code_.any(spare_predicate, runs);
      runs = spare_predicate;
    }
    code_.move_uniform(to, scalar.index);
    code_.move_uniform(to + 1, scalar.index + 1);
    // A slow producer would send its consumers into waits that they do not have when untraced.
    const Scope scope = plan_.changes_tensor_maps ? Scope::gpu : Scope::cached;
    code_.when(runs).load_global(Size::bits32, scope, to, to, static_cast<std::int32_t>(scalar.offset));
  }

  void store_lane_registers() {
    if (site_.lane_registers.empty()) return;
    const Register word = scratch_.quad;
    code_.read_special(word, generation_.special.lane);
    code_.multiply_add_wide(address_, word, log_layout::word_bytes, address_);
    for (std::size_t n = 0; n < site_.lane_registers.size(); ++n) {
      const auto [index, wide] = site_.lane_registers[n];
      scratch_.read(code_, word, Register{index});
      if (wide) scratch_.read(code_, word + 1, Register{index} + 1);
      code_.bit_or(word + 1, wide ? word + 1 : isa::no_register, log_layout::tag);
      code_.store_global(Size::bits64, Scope::system, address_, byte_offset(site_.lanes_at(n)), word);
    }
  }

  void await_grant() {
    const Register granted = scratch_.quad + 2;
    const Register start = scratch_.quad + 3;
    find_cta();
    code_.bit_and(temporary_, cta_, log_layout::grants - 1);
    code_.move_address(address_, log_.host_memory + log_layout::grants_offset);
    code_.multiply_add_wide(address_, temporary_, 4, address_);
    scratch_.reload(code_, start);
    const std::size_t check = code_.here();
    code_.load_global(Size::bits32, Scope::system, granted, address_, 0);
    code_.multiply_add(temporary_, start, -1, granted);
    code_.compare(spare_predicate, temporary_, Comparison::less, 1);
    code_.any(spare_predicate, spare_predicate);
    code_.when(spare_predicate).branch(static_cast<std::ptrdiff_t>(check));
  }

  static std::int32_t byte_offset(std::size_t word) { return static_cast<std::int32_t>(word * log_layout::word_bytes); }

  const Plan& plan_;
  const log_layout::Place& log_;
  const instrument::Scratch& scratch_;
  const Site& site_;
  std::uint32_t site_number_;
  const isa::Generation& generation_;
  Assembler code_;

  const Register address_ = scratch_.pair;
  // Until the header is stored.
  const Register cta_ = scratch_.quad;
  const Register temporary_ = scratch_.quad + 1;
  const Register active_ = scratch_.single;
  // After that.
  const Register earlier_predicates_ = scratch_.single;
};

}  // namespace

void add_logging(isa::Cubin& cubin, const Plan& plan, const log_layout::Place& log) {
  const instrument::Scratch scratch(plan.kernel);
  instrument::Insertions insertions;
  for (std::uint32_t number = 0; number < plan.sites.size(); ++number) {
    const Site& site = plan.sites[number];
    instrument::Insertion& insertion = insertions[site.position];
    (site.logs_outcome ? insertion.after : insertion.before) = ProbeWriter(plan, log, scratch, number).write();
    if (site.logs_outcome) insertion.before = before_check(plan.kernel, plan.kernel.code[site.position], scratch);
  }
  instrument::patch(cubin, plan.kernel,
                    {.registers = scratch.registers_needed(),
                     .stack_bytes = instrument::Scratch::stack_bytes,
                     .uniform_stack = scratch.uniform_stack},
                    std::move(insertions));
}

}  // namespace warpstack::tracer
