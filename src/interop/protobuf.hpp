#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "trace/native/bytes.hpp"

namespace warpstack::interop {

/// A Protocol Buffers message of whole numbers, strings and other messages. Its fields are named by their numbers.
class Protobuf {
 public:
  Protobuf& number(unsigned field, std::uint64_t value) {
    trace::native::put_varint(bytes_, field << 3);
    trace::native::put_varint(bytes_, value);
    return *this;
  }
  Protobuf& text(unsigned field, std::string_view value) {
    constexpr unsigned has_length = 2;
    trace::native::put_varint(bytes_, field << 3 | has_length);
    append_with_length(value, bytes_);
    return *this;
  }
  Protobuf& message(unsigned field, const Protobuf& value) { return text(field, value.bytes_); }

  /// As a file of several messages holds it.
  void append_to(std::string& file) const { append_with_length(bytes_, file); }

 private:
  static void append_with_length(std::string_view value, std::string& out) {
    trace::native::put_varint(out, value.size());
    out += value;
  }

  std::string bytes_;
};

}  // namespace warpstack::interop
