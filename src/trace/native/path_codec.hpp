#pragma once

#include <cstdint>
#include <string>

#include "trace/native/bytes.hpp"
#include "trace/step.hpp"

namespace warpstack::trace::native {

/// Steps through consecutive instructions under one mask. A warp's path is a series of runs.
struct Run {
  Step first;
  std::uint32_t length = 0;
};

/// A run starts with a tag byte, and most are nothing more.
namespace run_tag {
enum Mask : std::uint8_t { full, empty, repeated, given };
inline constexpr unsigned mask_bits = 0x03;
/// The run does not start where the one before ended.
inline constexpr unsigned jumps = 0x04;
/// The upper bits hold the length, or 0 if it follows.
inline constexpr unsigned length_shift = 3;
inline constexpr unsigned longest = 0xff >> length_shift;
}  // namespace run_tag

class PathEncoder {
 public:
  static constexpr std::size_t longest_record = 1 + 2 * longest_varint + sizeof(LaneMask);

  void encode(const Run& run, ByteCursor& out) {
    const LaneMask mask = run.first.mask;
    const run_tag::Mask kind = mask == all_lanes       ? run_tag::full
                               : mask == 0             ? run_tag::empty
                               : mask == partial_mask_ ? run_tag::repeated
                                                       : run_tag::given;
    const std::uint64_t jump = std::uint64_t{run.first.instruction} - end_;
    const unsigned short_length = run.length <= run_tag::longest ? run.length : 0;

    put_byte(out, kind | (jump != 0 ? run_tag::jumps : 0) | short_length << run_tag::length_shift);
    if (jump != 0) put_delta(out, jump);
    if (short_length == 0) put_varint(out, run.length);
    if (kind == run_tag::given) {
      put_fixed(out, mask);
      partial_mask_ = mask;
    }
    end_ = run.first.instruction + run.length;
  }

 private:
  std::uint32_t end_ = 0;
  LaneMask partial_mask_ = 0;
};

class PathDecoder {
 public:
  PathDecoder() = default;
  explicit PathDecoder(std::uint32_t code_size) : code_size_(code_size) {}

  /// `end` is the instruction after the previous run, or 0 at the start.
  Run decode(ByteReader& in, std::uint32_t end) {
    const unsigned tag = in.byte();
    const std::uint64_t first = (tag & run_tag::jumps) != 0 ? end + in.delta() : end;
    std::uint64_t length = tag >> run_tag::length_shift;
    if (length == 0) length = in.varint();
    if (first >= code_size_ || length - 1 >= code_size_ - first) damaged("a warp's path leaves the code");

    const unsigned kind = tag & run_tag::mask_bits;
    if (kind == run_tag::given) partial_mask_ = in.fixed<LaneMask>();
    const LaneMask whole_mask = kind == run_tag::full ? all_lanes : 0;
    const LaneMask mask = kind >= run_tag::repeated ? partial_mask_ : whole_mask;
    return {{static_cast<std::uint32_t>(first), mask}, static_cast<std::uint32_t>(length)};
  }

 private:
  std::uint32_t code_size_ = 0;
  LaneMask partial_mask_ = 0;
};

}  // namespace warpstack::trace::native
