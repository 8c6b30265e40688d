#include "trace/native/piece_reader.hpp"

#include <algorithm>

#include "trace/native/bytes.hpp"

namespace warpstack::trace::native {

Piece PieceReader::read(Section section, PieceRef piece) {
  const auto load = [&] {
    const std::optional<Extent> extent = locate(section, piece - 1);
    if (!extent) damaged("a reference leads outside the file");
    return std::make_shared<const std::string>(pages_.read(section, extent->offset, extent->size));
  };
  constexpr std::size_t bookkeeping_bytes = 128;
  const std::lock_guard lock(mutex_);
  return shared_.get(piece * section_count + index_of(section), load,
                     [](const Piece& loaded) { return bookkeeping_bytes + loaded->size(); });
}

void PieceReader::read_all(Section section, const std::function<void(std::string_view)>& visit) {
  const std::lock_guard lock(mutex_);
  std::uint64_t offset = 0;
  while (const std::optional<Extent> extent = locate(section, offset)) {
    visit(pages_.read(section, extent->offset, extent->size));
    offset = extent->offset + extent->size;
  }
  if (finished() && offset != pages_.size(section)) damaged("a record ends early");
}

std::optional<PieceReader::Extent> PieceReader::locate(Section section, std::uint64_t offset) {
  const std::uint64_t end = pages_.size(section);
  if (offset >= end) return std::nullopt;

  const std::string start = pages_.read(section, offset, std::min(longest_varint, end - offset));
  if (std::ranges::all_of(start, [](char byte) { return (byte & 0x80) != 0; })) return std::nullopt;
  ByteReader in(start);
  const std::uint64_t size = in.varint();
  if (size == 0 || size > max_piece_bytes) damaged("a record has an impossible size");
  offset += start.size() - in.size();
  if (size > end - offset) return std::nullopt;
  return Extent{offset, size};
}

}  // namespace warpstack::trace::native
