#include "base/row_reader.hpp"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>
#include <utility>

#include "base/error.hpp"

namespace warpstack {
namespace {

constexpr std::string_view cell_blanks = " \t";

/// Spreadsheets pad with no-break spaces too.
std::string_view bare_cell(std::string_view cell) {
  constexpr std::string_view padding = " \t\"\xc2\xa0";
  cell.remove_prefix(std::min(cell.find_first_not_of(padding), cell.size()));
  return cell.substr(0, cell.find_last_not_of(padding) + 1);
}

/// What a spreadsheet writes for a failed formula is a bad cell, and must not hide its row.
std::string_view without_comment(std::string_view line) {
  const std::size_t start = std::min({line.find('#'), line.find("//"), line.size()});
  for (const char* error : {"#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"}) {
    if (line.substr(start).starts_with(error)) return line;
  }
  return line.substr(0, start);
}

}  // namespace

ByteSource open_bytes(const std::filesystem::path& path) {
  const auto close = [](std::FILE* file) {
    if (file != nullptr && file != stdin) std::fclose(file);
  };
  const std::shared_ptr<std::FILE> file(path == "-" ? stdin : std::fopen(path.c_str(), "rb"), close);
  if (!file) throw InputError("{}: cannot read: {}", path.string(), std::strerror(errno));
  return [file, path](std::span<char> buffer) {
    const std::size_t size = std::fread(buffer.data(), 1, buffer.size(), file.get());
    if (std::ferror(file.get()) != 0) throw InputError("{}: cannot read: {}", path.string(), std::strerror(errno));
    return size;
  };
}

RowReader::RowReader(std::string name, ByteSource source) : name_(std::move(name)), source_(std::move(source)) {}

std::string_view RowReader::next_line() {
  while (true) {
    const std::string_view unread = std::string_view(text_).substr(start_);
    const std::size_t end = unread.find('\n');
    if (std::min(end, unread.size()) > longest_line) {
      ++line_number_;
      refuse(fmt::format("the line is longer than {} bytes", longest_line));
    }
    if (end == std::string_view::npos) {
      if (!refill()) return {};
      continue;
    }
    start_ += end + 1;
    ++line_number_;
    if (end > 0) return unread.substr(0, end);
  }
}

std::vector<std::string_view> RowReader::cells_of(std::string_view line) {
  line = without_comment(line);
  const bool has_semicolons = line.find(';') != std::string_view::npos;
  const bool has_commas = line.find(',') != std::string_view::npos;
  const std::string_view separators = has_semicolons ? ";" : has_commas ? "," : cell_blanks;
  std::vector<std::string_view> cells;
  while (!line.empty()) {
    const std::size_t end = std::min(line.find_first_of(separators), line.size());
    if (end > 0 || separators != cell_blanks) cells.push_back(bare_cell(line.substr(0, end)));
    line.remove_prefix(std::min(end + 1, line.size()));
  }
  while (!cells.empty() && cells.back().empty()) cells.pop_back();
  return cells;
}

void RowReader::refuse(std::string_view cause) const { throw InputError("{}:{}: {}", name_, line_number_, cause); }

bool RowReader::refill() {
  if (ended_) return false;
  std::string bytes(longest_line, '\0');
  bytes.resize(source_(bytes));
  idle_bytes_ += bytes.size();
  if (idle_bytes_ > most_idle_bytes) refuse(fmt::format("{} MiB of text hold no row", most_idle_bytes >> 20));
  text_.erase(0, std::exchange(start_, 0));
  ended_ = bytes.empty();
  if (ended_) text_ += '\n';
  if (encoding_ == Encoding::unknown) detect_encoding(bytes);
  if (encoding_ != Encoding::utf8) narrow(bytes);
  if (bytes.find('\0') != std::string::npos) throw InputError("{}: is not text; save it as UTF-8", name_);

  if (!after_carriage_return_ && bytes.find('\r') == std::string::npos) {
    text_ += bytes;
    return true;
  }
  for (const char c : bytes) {
    if (c != '\n' || !after_carriage_return_) text_ += c == '\r' ? '\n' : c;
    after_carriage_return_ = c == '\r';
  }
  return true;
}

void RowReader::detect_encoding(std::string& bytes) {
  for (const auto& [signature, tool] :
       {std::pair{"\x1f\x8b", "zcat"}, {"\3757zXZ", "xzcat"}, {"(\xb5/\xfd", "zstdcat"}}) {
    if (bytes.starts_with(signature)) throw InputError("{}: is compressed; pipe it through {}", name_, tool);
  }
  encoding_ = Encoding::utf8;
  for (const auto& [mark, encoding] : {std::pair{"\xef\xbb\xbf", Encoding::utf8},
                                       {"\xff\xfe", Encoding::utf16_little},
                                       {"\xfe\xff", Encoding::utf16_big}}) {
    if (!bytes.starts_with(mark)) continue;
    bytes.erase(0, std::strlen(mark));
    encoding_ = encoding;
  }
}

/// Only ASCII can matter in a table of numbers, so every other character becomes a question mark.
void RowReader::narrow(std::string& bytes) {
  const std::string units = odd_byte_ + bytes;
  const std::size_t low = encoding_ == Encoding::utf16_little ? 0 : 1;
  bytes.clear();
  for (std::size_t n = 0; n + 1 < units.size(); n += 2) {
    bytes += units[n + 1 - low] == 0 && (units[n + low] & 0x80) == 0 ? units[n + low] : '?';
  }
  odd_byte_ = units.substr(2 * bytes.size());
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return lower;
}

}  // namespace warpstack
