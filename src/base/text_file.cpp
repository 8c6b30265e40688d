#include "base/text_file.hpp"

#include <iconv.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <optional>

#include "base/error.hpp"

namespace warpstack {
namespace {

bool is_utf16(std::string_view bytes) { return bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff"); }

/// It stops early at a byte that no text holds.
std::string read_at_most(const std::filesystem::path& path, std::size_t most_bytes) {
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored)) throw InputError("{}: is a folder, not a file", path.string());
  std::ifstream file(path, std::ios::binary);
  std::string bytes;
  std::array<char, 4096> chunk{};
  while (file) {
    file.read(chunk.data(), chunk.size());
    const std::string_view more(chunk.data(), static_cast<std::size_t>(file.gcount()));
    bytes += more;
    if (!is_utf16(bytes) && more.find('\0') != std::string_view::npos) return bytes;
    if (bytes.size() > most_bytes) throw InputError("{}: is longer than {} bytes", path.string(), most_bytes);
  }
  if (!file.eof()) throw InputError("{}: cannot read: {}", path.string(), std::strerror(errno));
  return bytes;
}

/// Nothing if the bytes are not valid in that encoding.
std::optional<std::string> to_utf8(std::string bytes, const char* encoding) {
  iconv_t converter = iconv_open("UTF-8", encoding);
  if (converter == reinterpret_cast<iconv_t>(-1)) return std::nullopt;
  std::string text(3 * bytes.size(), '\0');
  char* in = bytes.data();
  char* out = text.data();
  std::size_t in_left = bytes.size();
  std::size_t out_left = text.size();
  iconv(converter, &in, &in_left, &out, &out_left);
  iconv_close(converter);
  if (in_left != 0) return std::nullopt;
  text.resize(text.size() - out_left);
  return text;
}

std::optional<std::string> decode_text(const std::string& bytes) {
  if (is_utf16(bytes)) return to_utf8(bytes, "UTF-16");
  if (bytes.starts_with("\xef\xbb\xbf")) return to_utf8(bytes.substr(3), "UTF-8");
  std::optional<std::string> text = to_utf8(bytes, "UTF-8");
  return text ? text : to_utf8(bytes, "WINDOWS-1252");
}

std::string with_unix_line_ends(std::string_view text) {
  std::string clean;
  clean.reserve(text.size());
  char previous = 0;
  for (const char c : text) {
    if (c != '\n' || previous != '\r') clean += c == '\r' ? '\n' : c;
    previous = c;
  }
  return clean;
}

}  // namespace

std::string read_text_file(const std::filesystem::path& path, std::size_t most_bytes) {
  std::string bytes = read_at_most(path, most_bytes);
  // What programs write is large, and needs no change.
  const auto is_plain = [](unsigned char c) { return c != 0 && c != '\r' && c < 0x80; };
  if (std::all_of(bytes.begin(), bytes.end(), is_plain)) return bytes;
  const std::optional<std::string> text = decode_text(bytes);
  if (!text || text->find('\0') != std::string::npos) {
    throw InputError("{}: is not text; save it as UTF-8", path.string());
  }
  return with_unix_line_ends(*text);
}

}  // namespace warpstack
