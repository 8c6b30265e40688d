// Atomics and reductions. Those on global memory wait for their cluster's turn, and lanes act from the lowest up.

#include "executor/instructions/decoders.hpp"
#include "executor/instructions/update_form.hpp"
#include "executor/memory_access.hpp"

namespace warpstack::executor {
namespace {

class Atomic {
 public:
  explicit Atomic(Form& form)
      : space_(form.opcode().space()),
        // `.CAST` is a compare-and-swap that returns whether it swapped. `.POPC.INC` adds one for each lane.
        tells_success_(form.take("CAST")),
        spins_(form.take("SPIN")),
        counts_lanes_(form.take("POPC") && form.take("INC")),
        kind_(tells_success_ ? Update::Kind::compare_and_swap : take_update_kind(form).value_or(Update::Kind::add)),
        update_(take_update(form, kind_)),
        words_(update_.bytes / 4) {
    form.allow({"E", "STRONG", "CTA", "SM", "GPU", "SYS", "EF", "EL", "EU", "EN", "NA", "LU"});
    if (words_ == 0) throw UnknownForm("its type");
    if (space_ != isa::MemorySpace::shared) form.note_communication();
    // Blackwell's `ATOMS.CAST` tells by a predicate.
    const bool has_predicate_only = tells_success_ && space_ == isa::MemorySpace::shared && form.next_is_predicate();
    (has_predicate_only ? has_swapped_ : is_done_) = form.predicate_result();
    if (!form.opcode().is(isa::Trait::reduction) && !has_predicate_only) old_ = form.data_result(words_);
    address_ = form.address();
    if (!counts_lanes_) operands_[0] = form.data(words_);
    if (kind_ == Update::Kind::compare_and_swap) operands_[1] = form.data(words_);
    const bool is_narrow_integer = words_ == 1 && update_.element_bytes == 4 && !form.opcode().is_floating();
    const bool adds_integers = kind_ == Update::Kind::add && !form.opcode().is_floating();
    works_in_shared_ = is_narrow_integer || adds_integers || kind_ >= Update::Kind::exchange;
  }

  void operator()(Warp& warp, LaneMask mask) const {
    warp.addresses.compute(warp, address_, mask);
    const LaneMask global = global_lanes(space_, warp.addresses, mask);
    const bool returns = old_.row != rows::discarded || kind_ == Update::Kind::compare_and_swap;
    if (global != 0 && (returns || warp.cluster().updates().full()) && warp.waits_for_turn()) return;
    if (returns && kind_ >= Update::Kind::exchange) warp.note_poll(warp.addresses[first_lane(mask)]);

    // The predicate tells the code which lanes it must see to itself, with a loop or a plain store.
    LaneMask lanes = mask;
    if (!is_done_.is_discarded()) {
      lanes &= works_in_shared_ ? ~where_equal(warp.addresses.high, DeviceMemory::local_window >> 32) : global;
      warp.write(is_done_, mask, lanes);
    }
    for_each_part(warp, space_, warp.addresses, update_.bytes, lanes,
                  [&](const AccessPart& part) { act_on(warp, part, returns); });
    if (!has_swapped_.is_discarded()) warp.write(has_swapped_, mask, where_equal(warp.row(old_), 1));
  }

 private:
  /// With `.SPIN`, a lane fails at once if a lower one has its bank. Lanes with 64 bits go half a warp at a time.
  [[nodiscard]] LaneMask lanes_in_taken_banks(const Addresses& addresses, LaneMask lanes) const {
    const int lanes_per_pass = warp_size / words_;
    std::uint32_t taken = 0;
    LaneMask refused = 0;
    for (const int lane : SetBits(lanes)) {
      const auto bank = static_cast<int>(addresses[lane] / update_.bytes % lanes_per_pass);
      const std::uint32_t bank_in_pass = 1U << (lane - lane % lanes_per_pass + bank);
      if ((taken & bank_in_pass) != 0) refused |= lane_bit(lane);
      taken |= bank_in_pass;
    }
    return refused;
  }

  void act_on(Warp& warp, const AccessPart& part, bool returns) const {
    LaneMask missing = 0;
    if (warp.launch().has_shapes) {
      missing = part.missing_lanes(warp, update_.bytes) | warp.missing.in(operands_[0], words_) |
                warp.missing.in(operands_[1], words_);
      // Lanes may add to each other's values.
      missing = (missing & part.lanes) != 0 ? all_lanes : 0;
      warp.missing.set(old_, words_, part.lanes, missing);
    }
    const LaneMask lanes = part.prepare_write(warp, update_.bytes, missing);
    if (!part.is_global && update_.bytes == 4 && update_.element_bytes == 4 &&
        kind_ != Update::Kind::compare_and_swap) {
      return act_on_shared_words(warp, part, lanes);
    }
    const LaneMask refused = spins_ && !part.is_global ? lanes_in_taken_banks(warp.addresses, part.lanes) : 0;
    for (int n = 0; n < words_ && refused != 0; ++n) warp.write(old_.plus_rows(n), refused, Row(0));
    for (const int lane : SetBits(lanes & ~refused)) {
      std::array<std::uint32_t, 8> given{1};
      for (int n = 0; n < words_ && !counts_lanes_; ++n) {
        given[n] = warp.row(operands_[0], n)[lane];
        given[words_ + n] = warp.row(operands_[1], n)[lane];
      }
      const auto* const operand = reinterpret_cast<const std::byte*>(given.data());
      std::byte* const place = part.origin + part.offsets[lane];
      if (part.is_global && !returns) {
        post_update(warp, update_, warp.addresses[lane], place, operand);
        continue;
      }
      std::array<std::uint32_t, 4> before{};
      update_.apply(place, operand, reinterpret_cast<std::byte*>(before.data()),
                    part.is_global && warp.launch().memory.is_shared_with_host());
      if (tells_success_) before = {std::equal(given.begin(), given.begin() + words_, before.begin()) ? 1U : 0U};
      for (int n = 0; n < words_; ++n) warp.row(old_.plus_rows(n))[lane] = before[n];
    }
  }

  /// Histograms and sorts spend their time here.
  void act_on_shared_words(Warp& warp, const AccessPart& part, LaneMask lanes) const {
    const Row operands = counts_lanes_ ? Row(1) : warp.row(operands_[0]);
    Row& old = warp.row(old_);
    for (const int lane : SetBits(lanes)) {
      std::byte* const place = part.origin + part.offsets[lane];
      std::memcpy(&old[lane], place, sizeof old[lane]);
      update_.combine(place, reinterpret_cast<const std::byte*>(&operands[lane]));
    }
  }

  isa::MemorySpace space_;
  bool tells_success_;
  bool spins_;
  bool counts_lanes_;
  Update::Kind kind_;
  Update update_;
  int words_;
  bool works_in_shared_ = false;
  PredicateResult is_done_;
  PredicateResult has_swapped_;
  Result old_;
  AddressOperand address_;
  std::array<Source, 2> operands_;
};

}  // namespace

void add_atomics(DecoderTable& table) {
  table.add({Op::ATOM, Op::ATOMG, Op::ATOMS, Op::RED, Op::REDG},
            [](Form& form) -> Action { return form.take("ARRIVE") ? arrive_before_hopper(form) : Atomic(form); });
}

}  // namespace warpstack::executor
