#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/archive.hpp"
#include "trace/alteration.hpp"
#include "trace/native/format.hpp"
#include "trace/native/path_codec.hpp"
#include "trace/step.hpp"

namespace warpstack::trace {

namespace native {
struct WarpRecord;

/// What the cursors of one launch share.
struct WarpSource {
  std::shared_ptr<PieceReader> pieces;
  std::uint32_t code_size = 0;
  std::vector<Address> anchors;
  Relocation relocation;
};
}  // namespace native

/// Walks through the steps of one warp. `KernelReader::open_cta` points it at a warp, and may do so again and again.
/// It keeps its file open, and different cursors may be used from different threads at once.
///
/// A step's instruction is always inside the kernel's code: where the file is damaged, a call throws InputError.
class WarpCursor {
 public:
  /// A cursor that is done.
  WarpCursor();
  WarpCursor(WarpCursor&&) noexcept;
  WarpCursor& operator=(WarpCursor&&) noexcept;
  ~WarpCursor();

  [[nodiscard]] bool done() const { return run_.length == 0; }
  /// `step` and `advance` need a cursor that is not done.
  [[nodiscard]] Step step() const { return run_.first; }
  void advance() {
    ++run_.first.instruction;
    if (--run_.length == 0) next_run();
  }
  /// Puts `length` consecutive steps that the trace lacks in front of the current one. They have no addresses or values
  /// to read, and must be over before more are inserted.
  void insert(Step first, std::uint32_t length);
  [[nodiscard]] bool is_inserting() const { return is_inserting_; }

  /// A warp's addresses are a queue, with one entry for each step whose instruction `has_addresses` and whose mask is
  /// not empty. Read one on every such step, or never. After a missed call, later steps get earlier steps' addresses;
  /// a call beyond the last entry throws InputError.
  void read_addresses(LaneAddresses& out);
  /// Values are a second queue under the same rules, with an entry for each step whose instruction `has_values`,
  /// whatever its mask. docs/reference/wst-format.md says what they mean.
  void read_values(std::vector<std::uint64_t>& out);

  /// To be restored, it must have been opened on the same launch.
  void serialize(Archive& archive);

 private:
  friend class KernelReader;
  struct Streams;

  void open(const std::shared_ptr<const native::WarpSource>& source, const native::WarpRecord& warp,
            std::span<const Address> shifts);
  void next_run();

  // Thousands of cursors take turns, so only what the path needs is kept inline.
  native::Run run_;
  bool is_relocated_ = false;
  bool is_inserting_ = false;
  native::PathDecoder path_;
  native::ByteReader path_bytes_;
  std::unique_ptr<Streams> streams_;
};

}  // namespace warpstack::trace
