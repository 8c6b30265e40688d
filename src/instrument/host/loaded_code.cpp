#include "instrument/host/loaded_code.hpp"

#include <dlfcn.h>
#include <link.h>
#include <unwind.h>

#include <algorithm>
#include <fstream>
#include <vector>

#include "base/error.hpp"

namespace warpstack::instrument {
namespace {

/// A library may have hundreds of megabytes of kernels, so only the tables are read.
template <class Entry>
std::vector<Entry> table_in(const std::filesystem::path& path, std::uint64_t offset, std::uint64_t bytes) {
  std::error_code error;
  if (bytes > std::filesystem::file_size(path, error) || error) throw Failure("cannot read {}", path.string());
  std::vector<Entry> table(bytes / sizeof(Entry));
  std::ifstream file(path, std::ios::binary);
  file.seekg(static_cast<std::streamoff>(offset));
  file.read(reinterpret_cast<char*>(table.data()), static_cast<std::streamsize>(table.size() * sizeof(Entry)));
  if (!file) throw Failure("cannot read {}", path.string());
  return table;
}

}  // namespace

LoadedCode::LoadedCode(const void* address, std::string_view part_of_name) {
  Dl_info info{};
  link_map* object = nullptr;
  if (::dladdr1(address, &info, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP) == 0)
    throw Failure("its code comes from no file");
  file = *object->l_name == 0 ? "/proc/self/exe" : object->l_name;
  const auto span_of = [&](Address offset, std::uint64_t bytes) {
    return CodeSpan{object->l_addr + offset, object->l_addr + offset + bytes};
  };

  const Elf64_Ehdr header = table_in<Elf64_Ehdr>(file, 0, sizeof(Elf64_Ehdr)).front();
  const auto sections = table_in<Elf64_Shdr>(file, header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr));
  for (const Elf64_Shdr& section : sections) {
    if ((section.sh_flags & SHF_EXECINSTR) != 0) {
      const CodeSpan code = span_of(section.sh_addr, section.sh_size);
      whole = {std::min(whole.first, code.first), std::max(whole.end, code.end)};
    }
    if (section.sh_type != SHT_SYMTAB && section.sh_type != SHT_DYNSYM) continue;
    const Elf64_Shdr& strings = sections.at(section.sh_link);
    std::vector<char> names = table_in<char>(file, strings.sh_offset, strings.sh_size);
    names.push_back(0);
    for (const Elf64_Sym& symbol : table_in<Elf64_Sym>(file, section.sh_offset, section.sh_size)) {
      if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF) continue;
      const std::string_view name = &names.at(symbol.st_name);
      if (name.find(part_of_name) != std::string_view::npos)
        functions.emplace(name, span_of(symbol.st_value, symbol.st_size));
    }
  }
}

void visit_callers(const std::function<bool(Address)>& visit) {
  using Visit = std::function<bool(Address)>;
  const auto step = [](_Unwind_Context* frame, void* visitor) {
    return (*static_cast<const Visit*>(visitor))(_Unwind_GetIP(frame)) ? _URC_NO_REASON : _URC_END_OF_STACK;
  };
  _Unwind_Backtrace(step, const_cast<Visit*>(&visit));
}

}  // namespace warpstack::instrument
