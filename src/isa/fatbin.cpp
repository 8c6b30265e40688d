#include "isa/fatbin.hpp"

#include <lz4.h>
#include <zstd.h>

#include <tuple>
#include <utility>

#include "isa/generation.hpp"

namespace warpstack::isa {
namespace {

struct FatbinHeader {
  static constexpr std::uint32_t expected_magic = 0xba55ed50;

  std::uint32_t magic;
  std::uint16_t version, header_bytes;
  std::uint64_t content_bytes;
};

struct FatbinEntry {
  static constexpr std::uint16_t ptx = 1;
  static constexpr std::uint16_t machine_code = 2;
  static constexpr std::uint64_t lz4_flag = 0x2000;
  static constexpr std::uint64_t zstd_flag = 0x8000;

  std::uint16_t kind, version;
  std::uint32_t header_bytes;
  std::uint64_t content_bytes;
  std::uint32_t compressed_bytes, unused_1, code_version, architecture;
  std::uint64_t name, flags, unused_2, plain_bytes;
};

constexpr std::uint64_t max_cubin_bytes = 256 * mib;

/// Removes a header and its content from the front of `bytes`, and returns the content.
std::string_view take_content(std::string_view& bytes, const auto& header) {
  if (header.header_bytes < sizeof header || header.header_bytes > bytes.size() ||
      header.content_bytes > bytes.size() - header.header_bytes) {
    throw InputError("the file is cut short");
  }
  const std::string_view content = bytes.substr(header.header_bytes, header.content_bytes);
  bytes.remove_prefix(header.header_bytes + header.content_bytes);
  return content;
}

std::string unpacked(const FatbinEntry& entry, std::string_view content) {
  if ((entry.flags & (FatbinEntry::lz4_flag | FatbinEntry::zstd_flag)) == 0) return std::string(content);
  if (entry.plain_bytes > max_cubin_bytes) throw InputError("a cubin is larger than {} MiB", max_cubin_bytes / mib);
  content = content.substr(0, entry.compressed_bytes);
  std::string plain(entry.plain_bytes, '\0');
  const std::size_t size =
      (entry.flags & FatbinEntry::zstd_flag) != 0
          ? ZSTD_decompress(plain.data(), plain.size(), content.data(), content.size())
          : static_cast<std::size_t>(LZ4_decompress_safe(content.data(), plain.data(), static_cast<int>(content.size()),
                                                         static_cast<int>(plain.size())));
  if (size != plain.size()) throw InputError("a cubin cannot be decompressed");
  return plain;
}

void visit_fatbins(std::string_view bytes, std::uint32_t architecture, const std::function<void(const Cubin&)>& visit) {
  // A linker puts fatbins one after another, with zeros between them.
  for (std::size_t start = 0; (start = bytes.find_first_not_of('\0')) != std::string_view::npos;) {
    bytes.remove_prefix(start);
    const auto header = read_at<FatbinHeader>(bytes, 0);
    if (header.magic != FatbinHeader::expected_magic) throw InputError("this is not a cubin, a fatbin or a program");
    for (std::string_view entries = take_content(bytes, header); !entries.empty();) {
      const auto entry = read_at<FatbinEntry>(entries, 0);
      const std::string_view content = take_content(entries, entry);
      if (entry.kind == FatbinEntry::machine_code && entry.architecture == architecture) {
        visit(Cubin(unpacked(entry, content)));
      }
    }
  }
}

}  // namespace

std::string newest_ptx(std::string_view fatbin, std::uint32_t architecture) {
  FatbinEntry newest{};
  std::string_view packed;
  for (std::string_view entries = take_content(fatbin, read_at<FatbinHeader>(fatbin, 0)); !entries.empty();) {
    const auto entry = read_at<FatbinEntry>(entries, 0);
    const std::string_view content = take_content(entries, entry);
    if (entry.kind != FatbinEntry::ptx || entry.architecture > architecture) continue;
    if (entry.architecture >= newest.architecture) std::tie(newest, packed) = std::pair(entry, content);
  }
  const std::string text = unpacked(newest, packed);
  return text.substr(0, text.find('\0'));
}

std::string_view fatbin_at(const char* start) {
  const auto header = read_at<FatbinHeader>({start, sizeof(FatbinHeader)}, 0);
  if (header.magic != FatbinHeader::expected_magic) throw InputError("the program's GPU code is not a fatbin");
  return {start, header.header_bytes + header.content_bytes};
}

void for_each_cubin(std::string file, std::uint32_t architecture, const std::function<void(const Cubin&)>& visit) {
  if (!ElfFile::recognises(file)) return visit_fatbins(file, architecture, visit);
  const ElfFile elf(std::move(file));
  if (elf.header().e_machine == EM_CUDA) {
    const Cubin cubin(elf.bytes());
    if (cubin.architecture() == architecture) visit(cubin);
  } else if (const std::optional<std::size_t> section = elf.find(".nv_fatbin")) {
    visit_fatbins(elf.content(*section), architecture, visit);
  }
}

void for_each_cubin_of_card(const std::string& file, std::uint32_t card,
                            const std::function<void(const Cubin&)>& visit) {
  bool found = false;
  for (std::uint32_t code = card; !found && runs_code_of(card, code); --code) {
    for_each_cubin(file, code, [&](const Cubin& cubin) {
      found = true;
      visit(cubin);
    });
  }
}

}  // namespace warpstack::isa
