#pragma once

#include <string>
#include <vector>

#include "trace/native/bytes.hpp"
#include "trace/native/piece_writer.hpp"

namespace warpstack::trace::native {

/// Writes one of a warp's streams, of any length, holding only its last leaf and the open lists above that.
class StreamWriter {
 public:
  StreamWriter(PieceWriter& pieces, Section section, std::size_t leaf_bytes)
      : pieces_(&pieces), section_(section), leaf_bytes_(leaf_bytes) {}

  /// `write` puts one whole record of at most `most_bytes` into a `ByteCursor`. Records never span leaves.
  void add_record(std::size_t most_bytes, const auto& write) {
    if (used_ + most_bytes > leaf_.size()) leaf_.resize(2 * used_ + most_bytes);
    ByteCursor out{&leaf_[used_]};
    write(out);
    used_ = static_cast<std::size_t>(out.next - leaf_.data());
    if (used_ >= leaf_bytes_) add(0, store_leaf());
  }
  /// Ends the stream, and starts an empty one.
  StreamRef finish();

 private:
  StreamRef store_leaf();
  StreamRef store_list(std::vector<StreamRef>& refs);
  void add(std::size_t level, StreamRef ref);

  PieceWriter* pieces_;
  Section section_;
  std::size_t leaf_bytes_;
  std::string leaf_;
  std::size_t used_ = 0;
  /// Most warps repeat the one before, and then need not ask `pieces_`, which other threads are using.
  std::string last_leaf_;
  PieceRef last_piece_ = no_piece;
  /// Lowest level first.
  std::vector<std::vector<StreamRef>> lists_;
};

}  // namespace warpstack::trace::native
