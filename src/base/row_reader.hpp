#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace warpstack {

/// Fills the start of a buffer and returns how many bytes that was, which is 0 only at the end.
using ByteSource = std::function<std::size_t(std::span<char> buffer)>;

/// The bytes of a file or a pipe, or of standard input for `-`. Throws `InputError`, and so may the source.
ByteSource open_bytes(const std::filesystem::path& path);

/// Streams a table of numbers and words as people and spreadsheets save it: UTF-8 or UTF-16, any line ends, with blank
/// lines and comments after `#` or `//`.
class RowReader {
 public:
  static constexpr std::size_t longest_line = 65536;
  /// Of titles, comments and blank lines in one stretch. A small file can decompress to terabytes of them.
  static constexpr std::size_t most_idle_bytes = 16 << 20;

  /// `name` starts every message.
  RowReader(std::string name, ByteSource source);

  /// The next line that is not empty, or nothing at the end. It lasts until the next call.
  std::string_view next_line();
  /// A line's cells, without blanks and quotes around them, and without empty ones at the end. They are separated by
  /// semicolons if there are any, else by commas, else by blanks.
  static std::vector<std::string_view> cells_of(std::string_view line);

  /// Says that the last line was a row of the table.
  void note_row() { idle_bytes_ = 0; }

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::uint64_t line_number() const { return line_number_; }
  /// Throws `InputError` with the place of the last line.
  [[noreturn]] void refuse(std::string_view cause) const;

 private:
  enum class Encoding : std::uint8_t { unknown, utf8, utf16_little, utf16_big };

  /// Appends to the unread text, with `\n` line ends. False at the end.
  bool refill();
  void detect_encoding(std::string& bytes);
  void narrow(std::string& bytes);

  std::string name_;
  ByteSource source_;
  Encoding encoding_ = Encoding::unknown;
  /// Half of a UTF-16 unit.
  std::string odd_byte_;
  bool after_carriage_return_ = false;
  bool ended_ = false;
  std::string text_;
  std::size_t start_ = 0;
  std::size_t idle_bytes_ = 0;
  std::uint64_t line_number_ = 0;
};

std::string lower_case(std::string_view text);

}  // namespace warpstack
