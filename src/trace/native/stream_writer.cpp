#include "trace/native/stream_writer.hpp"

#include <utility>

#include "trace/native/bytes.hpp"

namespace warpstack::trace::native {

StreamRef StreamWriter::finish() {
  StreamRef root = used_ == 0 ? empty_stream : store_leaf();
  for (std::vector<StreamRef>& list : lists_) {
    if (root != empty_stream) list.push_back(root);
    if (!list.empty()) root = list.size() == 1 ? list.front() : store_list(list);
  }
  lists_.clear();
  return root;
}

StreamRef StreamWriter::store_leaf() {
  const std::string_view leaf(leaf_.data(), std::exchange(used_, 0));
  if (leaf != last_leaf_) {
    last_piece_ = pieces_->store(section_, leaf);
    last_leaf_.clear();
    if (leaf.size() < leaf_bytes_) last_leaf_ = leaf;
  }
  return leaf_ref(last_piece_);
}

StreamRef StreamWriter::store_list(std::vector<StreamRef>& refs) {
  std::string bytes;
  StreamRef previous = 0;
  for (const StreamRef ref : refs) put_delta(bytes, ref - std::exchange(previous, ref));
  refs.clear();
  return list_ref(pieces_->store(section_, bytes));
}

void StreamWriter::add(std::size_t level, StreamRef ref) {
  for (;; ++level) {
    if (level == lists_.size()) lists_.emplace_back();
    lists_[level].push_back(ref);
    if (lists_[level].size() < refs_per_list) return;
    ref = store_list(lists_[level]);
  }
}

}  // namespace warpstack::trace::native
