#pragma once

#include <lzma.h>

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "trace/accelsim/decoder.hpp"
#include "trace/file.hpp"

namespace warpstack::trace::accelsim {

class XzDecoder : public Decoder {
 public:
  static constexpr std::string_view magic = "\3757zXZ";

  explicit XzDecoder(const File& file);
  ~XzDecoder() override { lzma_end(&stream_); }

  std::size_t read(std::span<char> out) override;
  [[nodiscard]] std::uint64_t consumed() const override { return stream_.total_in; }

 private:
  const File* file_;
  lzma_stream stream_{};
  std::string input_;
  bool ended_ = false;
};

}  // namespace warpstack::trace::accelsim
