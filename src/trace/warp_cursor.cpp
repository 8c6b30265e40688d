#include "trace/warp_cursor.hpp"

#include <algorithm>
#include <functional>
#include <utility>

#include "trace/limits.hpp"
#include "trace/malformed.hpp"
#include "trace/native/address_codec.hpp"
#include "trace/native/cta_group.hpp"
#include "trace/native/piece_reader.hpp"
#include "trace/native/stream_reader.hpp"

namespace warpstack::trace {

using native::ByteReader;
using native::Section;
using native::StreamReader;

/// What `read_addresses` needs comes first, to fill one cache line.
struct alignas(64) WarpCursor::Streams {
  ByteReader address_bytes;
  native::AddressDecoder decoder;

  std::shared_ptr<const native::WarpSource> source;
  StreamReader path{Section::paths};
  StreamReader addresses{Section::addresses};
  StreamReader values{Section::values};
  ByteReader value_bytes;
  native::Run interrupted;

  /// Makes sure that `bytes` holds a record of `stream`, and decodes it.
  void read(StreamReader& stream, ByteReader& bytes, auto decode) {
    try {
      if (bytes.empty()) bytes = ByteReader(stream.next_leaf(*source->pieces));
      decode(bytes);
    } catch (const Malformed& fault) {
      throw InputError("{}: {}", source->pieces->name(), fault.what());
    }
  }
};

WarpCursor::WarpCursor() = default;
WarpCursor::WarpCursor(WarpCursor&&) noexcept = default;
WarpCursor& WarpCursor::operator=(WarpCursor&&) noexcept = default;
WarpCursor::~WarpCursor() = default;

void WarpCursor::open(const std::shared_ptr<const native::WarpSource>& source, const native::WarpRecord& warp,
                      std::span<const Address> shifts) {
  if (!streams_ || streams_->source->pieces != source->pieces) streams_ = std::make_unique<Streams>();
  if (streams_->source != source) streams_->source = source;
  streams_->path.open(warp.path);
  streams_->addresses.open(warp.addresses);
  streams_->values.open(warp.values);
  streams_->decoder.reset(source->anchors, shifts);
  path_bytes_ = streams_->address_bytes = streams_->value_bytes = {};
  path_ = native::PathDecoder(source->code_size);
  is_relocated_ = source->relocation.offset != 0;
  is_inserting_ = false;
  run_ = {};
  next_run();
}

void WarpCursor::insert(Step first, std::uint32_t length) {
  streams_->interrupted = std::exchange(run_, {first, length});
  is_inserting_ = true;
}

void WarpCursor::next_run() {
  if (is_inserting_) [[unlikely]] {
    is_inserting_ = false;
    run_ = streams_->interrupted;
    return;
  }
  if (path_bytes_.empty() && streams_->path.exhausted()) return;
  streams_->read(streams_->path, path_bytes_,
                 [this](ByteReader& in) { run_ = path_.decode(in, run_.first.instruction); });
}

void WarpCursor::read_addresses(LaneAddresses& out) {
  streams_->read(streams_->addresses, streams_->address_bytes,
                 [&](ByteReader& in) { streams_->decoder.decode(in, out); });
  if (!is_relocated_) return;
  const Relocation& moved = streams_->source->relocation;
  out.base = moved(out.base);
  if (!out.strided) std::ranges::transform(out.listed, out.listed.begin(), std::cref(moved));
}

void WarpCursor::read_values(std::vector<std::uint64_t>& out) {
  streams_->read(streams_->values, streams_->value_bytes, [&](ByteReader& in) {
    out.resize(in.count(max_values_per_step));
    std::uint64_t previous = 0;
    for (std::uint64_t& value : out) value = previous += in.delta();
  });
  // No other value is as large as a device address and among a tensor's, so the opcode need not be known.
  if (is_relocated_) std::ranges::transform(out, out.begin(), std::cref(streams_->source->relocation));
}

void WarpCursor::serialize(Archive& archive) {
  native::PieceReader& pieces = *streams_->source->pieces;
  archive(run_, is_inserting_, streams_->interrupted, path_, streams_->decoder);
  streams_->path.serialize(archive, pieces, path_bytes_);
  streams_->addresses.serialize(archive, pieces, streams_->address_bytes);
  streams_->values.serialize(archive, pieces, streams_->value_bytes);
}

}  // namespace warpstack::trace
