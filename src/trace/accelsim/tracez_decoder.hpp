#pragma once

#include <zstd.h>

#include <cstdint>
#include <memory>
#include <string>

#include "trace/accelsim/decoder.hpp"
#include "trace/file.hpp"

namespace warpstack::trace::accelsim {

/// Gives the text of the .traceg that a .tracez stands for. Its memory does not depend on the size of the index or of a
/// chunk.
class TracezDecoder : public Decoder {
 public:
  explicit TracezDecoder(const File& file);

  std::size_t read(std::span<char> out) override;
  [[nodiscard]] std::uint64_t consumed() const override { return records_.offset(); }

 private:
  /// Reads forwards through a part of the file.
  class Cursor {
   public:
    Cursor(const File& file, std::uint64_t first, std::uint64_t end) : file_(&file), offset_(first), end_(end) {}

    [[nodiscard]] std::uint64_t offset() const { return offset_; }
    /// Some of the next `most` bytes, and at least one.
    std::string_view peek(std::uint64_t most);
    void skip(std::uint64_t bytes);
    std::string take(std::size_t bytes);
    template <class Record>
    Record take();

   private:
    const File* file_;
    std::uint64_t offset_;
    std::uint64_t end_;
    std::string buffer_;
    std::uint64_t buffer_offset_ = 0;
  };

  /// Moves on to the next chunk, or puts the lines that come before it in `text_`. False at the end.
  bool advance();
  void start_file();
  void start_cta();
  void start_warp();
  std::size_t decompress(std::span<char> out);

  const File* file_;
  Cursor records_;
  Cursor index_;
  std::unique_ptr<ZSTD_DCtx, std::size_t (*)(ZSTD_DCtx*)> zstd_;
  /// What goes out before anything else.
  std::string text_;
  bool started_ = false;
  bool in_cta_ = false;
  bool in_chunk_ = false;
  std::uint32_t ctas_left_ = 0;
  std::uint32_t warps_ = 0;
  std::uint32_t next_warp_ = 0;
  std::uint32_t chunks_left_ = 0;
  std::uint32_t chunk_bytes_left_ = 0;
};

}  // namespace warpstack::trace::accelsim
