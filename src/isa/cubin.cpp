#include "isa/cubin.hpp"

#include <algorithm>
#include <limits>
#include <set>
#include <utility>

namespace warpstack::isa {
namespace {

constexpr unsigned char entry_point_flag = 0x10;
/// Modules before CUDA 12.8 also keep a function's register count in its section's header.
constexpr int section_registers_shift = 24;

// Attributes in the .nv.info sections, by the names that cuobjdump prints.
constexpr std::uint8_t min_stack_size = 0x12;
constexpr std::uint8_t max_stack_size = 0x23;
constexpr std::uint8_t regcount = 0x2f;
constexpr std::uint8_t indirect_branch_targets = 0x34;
constexpr std::uint8_t num_barriers = 0x4c;
constexpr std::uint32_t unknown_stack = std::numeric_limits<std::uint32_t>::max();

// Relocations that hold a variable's address: in data, or either half as an instruction's immediate.
constexpr std::uint32_t address_64 = 2;
constexpr std::uint32_t generic_address_64 = 4;
constexpr std::uint32_t immediate_low = 0x38;
constexpr std::uint32_t immediate_high = 0x39;

/// Calls `visit(offset, length)` for the data of each attribute of one kind.
void for_each_attribute(std::string_view table, std::uint8_t wanted, auto visit) {
  struct Header {
    std::uint8_t format, attribute;
    std::uint16_t length;
  };
  constexpr std::uint8_t has_data = 4;
  for (std::size_t offset = 0; offset < table.size();) {
    const auto header = read_at<Header>(table, offset);
    offset += sizeof header;
    if (header.format != has_data) continue;
    if (header.attribute == wanted) visit(offset, header.length);
    offset += header.length;
  }
}

Symbol::Kind kind_of_symbol(const ElfFile& elf, const Elf64_Sym& symbol) {
  using enum Symbol::Kind;
  const int type = ELF64_ST_TYPE(symbol.st_info);
  if (type == STT_FUNC && symbol.st_shndx == SHN_UNDEF) return external_function;
  if (symbol.st_shndx >= elf.sections().size() || type == STT_SECTION) return other;
  if (type == STT_FUNC) return (symbol.st_other & entry_point_flag) != 0 ? kernel : function;
  const std::string_view section = elf.name_of(symbol.st_shndx);
  if (section.starts_with(".nv.global")) return global_variable;
  return section == ".nv.constant3" ? constant_variable : other;
}

bool relocates(const Elf64_Shdr& table, std::size_t section) {
  return (table.sh_type == SHT_RELA || table.sh_type == SHT_REL) && table.sh_info == section;
}

/// An entry without an addend is one with an addend, less its last field.
std::size_t entry_bytes(const Elf64_Shdr& table) {
  return table.sh_type == SHT_RELA ? sizeof(Elf64_Rela) : sizeof(Elf64_Rel);
}

std::vector<Relocation> read_relocations(const ElfFile& elf, std::size_t table, std::size_t symbol_count) {
  const std::string_view entries = elf.content(table);
  const std::size_t step = entry_bytes(elf.section(table));
  std::vector<Relocation> relocations;
  for (std::size_t offset = 0; offset < entries.size(); offset += step) {
    const auto entry = read_at<Elf64_Rel>(entries, offset);
    if (ELF64_R_SYM(entry.r_info) >= symbol_count) throw InputError("the file refers to a symbol that it lacks");
    relocations.push_back({entry.r_offset, static_cast<std::uint32_t>(ELF64_R_TYPE(entry.r_info)),
                           static_cast<std::uint32_t>(ELF64_R_SYM(entry.r_info)),
                           step == sizeof entry ? 0 : read_at<Elf64_Rela>(entries, offset).r_addend});
  }
  return relocations;
}

}  // namespace

Cubin::Cubin(std::string bytes) : elf_(std::move(bytes)), attributes_(elf_.find(".nv.info")) {
  if (elf_.header().e_machine != EM_CUDA) throw InputError("this is not GPU code");
  const std::optional<std::size_t> table = elf_.find(".symtab");
  if (!table) return;
  symbol_table_ = *table;
  for (const Elf64_Sym& symbol : elf_.items<Elf64_Sym>(symbol_table_)) {
    symbols_.push_back({std::string(elf_.string_at(elf_.section(symbol_table_).sh_link, symbol.st_name)),
                        kind_of_symbol(elf_, symbol), symbol.st_shndx, symbol.st_value, symbol.st_size});
  }
}

std::uint32_t Cubin::architecture() const {
  const Elf64_Ehdr header = elf_.header();
  return header.e_flags >> (header.e_ident[EI_ABIVERSION] >= 8 ? 8 : 0) & 0xff;
}

std::optional<std::size_t> Cubin::find_kernel(std::string_view name) const {
  const auto found = std::ranges::find_if(
      symbols_, [&](const Symbol& symbol) { return symbol.kind == Symbol::Kind::kernel && symbol.name == name; });
  return found == symbols_.end() ? std::nullopt : std::optional<std::size_t>(found - symbols_.begin());
}

std::vector<Relocation> Cubin::relocations(std::size_t section) const {
  std::vector<Relocation> all;
  for (std::size_t table = 0; table < elf_.sections().size(); ++table) {
    if (!relocates(elf_.section(table), section)) continue;
    const std::vector<Relocation> more = read_relocations(elf_, table, symbols_.size());
    all.insert(all.end(), more.begin(), more.end());
  }
  return all;
}

std::vector<std::uint32_t> Cubin::jump_targets(std::size_t section) const {
  struct JumpTable {
    std::uint32_t branch, unused, targets;
  };
  std::vector<std::uint32_t> targets;
  for (std::size_t index = 0; index < elf_.sections().size(); ++index) {
    if (elf_.section(index).sh_info != section || !elf_.name_of(index).starts_with(".nv.info.")) continue;
    const std::string_view table = elf_.content(index);
    for_each_attribute(table, indirect_branch_targets, [&](std::size_t offset, std::size_t length) {
      for (const std::size_t end = offset + length; offset < end;) {
        const auto jump = read_at<JumpTable>(table, offset);
        offset += sizeof jump;
        for (std::uint32_t n = 0; n < jump.targets; ++n, offset += sizeof n) {
          targets.push_back(read_at<std::uint32_t>(table, offset));
        }
      }
    });
  }
  return targets;
}

std::optional<std::size_t> Cubin::place_of_attribute(std::uint8_t attribute, std::size_t function) const {
  std::optional<std::size_t> place;
  const std::string_view table = attributes_ ? elf_.content(*attributes_) : "";
  for_each_attribute(table, attribute, [&](std::size_t offset, std::size_t /*length*/) {
    if (read_at<std::uint32_t>(table, offset) == function) place = offset + sizeof(std::uint32_t);
  });
  return place;
}

std::uint32_t Cubin::attribute_of(std::uint8_t attribute, std::size_t function) const {
  const std::optional<std::size_t> place = place_of_attribute(attribute, function);
  return place ? read_at<std::uint32_t>(elf_.content(*attributes_), *place) : 0;
}

void Cubin::set_attribute(std::uint8_t attribute, std::size_t function, std::uint32_t value) {
  if (const auto place = place_of_attribute(attribute, function)) overwrite(*attributes_, *place, value, sizeof value);
}

std::uint32_t Cubin::registers(std::size_t kernel) const {
  return std::max(attribute_of(regcount, kernel),
                  elf_.section(symbols_[kernel].section).sh_info >> section_registers_shift);
}

std::uint32_t Cubin::stack_bytes(std::size_t kernel) const { return attribute_of(min_stack_size, kernel); }

std::vector<std::string_view> Cubin::kernel_attributes(std::size_t kernel, std::uint8_t attribute) const {
  const std::optional<std::size_t> section = elf_.find(".nv.info." + symbols_[kernel].name);
  const std::string_view table = section ? elf_.content(*section) : "";
  std::vector<std::string_view> entries;
  for_each_attribute(table, attribute,
                     [&](std::size_t offset, std::size_t length) { entries.push_back(table.substr(offset, length)); });
  return entries;
}

void Cubin::replace_code(std::size_t section, const std::vector<Word>& code) {
  const std::uint64_t old_size = elf_.section(section).sh_size;
  elf_.replace(section, bytes_of(code));
  // A function that fills its section must go on doing so, or the loader leaves the rest behind.
  std::vector<Elf64_Sym> table = elf_.items<Elf64_Sym>(symbol_table_);
  for (std::size_t n = 0; n < table.size(); ++n) {
    if (table[n].st_shndx != section || table[n].st_value + table[n].st_size != old_size) continue;
    symbols_[n].bytes = table[n].st_size = code.size() * word_bytes - table[n].st_value;
  }
  elf_.replace(symbol_table_, bytes_of(table));
}

void Cubin::edit_relocations(std::size_t section, const std::function<bool(Relocation&)>& change) {
  for (std::size_t table = 0; table < elf_.sections().size(); ++table) {
    if (!relocates(elf_.section(table), section)) continue;
    std::string kept;
    for (Relocation relocation : read_relocations(elf_, table, symbols_.size())) {
      if (!change(relocation)) continue;
      const Elf64_Rela entry{relocation.offset, ELF64_R_INFO(relocation.symbol, relocation.type), relocation.addend};
      kept.append(reinterpret_cast<const char*>(&entry), entry_bytes(elf_.section(table)));
    }
    if (kept != elf_.content(table)) elf_.replace(table, kept);
  }
}

void Cubin::reserve(std::size_t kernel, std::uint32_t least_registers, std::uint32_t extra_stack_bytes) {
  if (!place_of_attribute(min_stack_size, kernel)) throw InputError("the module does not give the kernel's stack size");
  const std::uint32_t count = std::max(registers(kernel), least_registers);
  set_attribute(regcount, kernel, count);
  const std::size_t section = symbols_[kernel].section;
  if (const Elf64_Word info = elf_.section(section).sh_info; info >> section_registers_shift != 0) {
    elf_.set_info(section, (info & ((1U << section_registers_shift) - 1)) | count << section_registers_shift);
  }
  for (const std::uint8_t attribute : {min_stack_size, max_stack_size}) {
    const std::uint32_t bytes = attribute_of(attribute, kernel);
    if (bytes != unknown_stack) set_attribute(attribute, kernel, bytes + extra_stack_bytes);
  }
}

void Cubin::reserve_barrier(std::size_t kernel) {
  constexpr char holds_a_byte = 2;
  const std::optional<std::size_t> table = elf_.find(".nv.info." + symbols_[kernel].name);
  if (!table) throw InputError("the module does not give the kernel's attributes");
  elf_.replace(*table, std::string(elf_.content(*table)) + std::string{holds_a_byte, num_barriers, 1, 0});
}

void Cubin::bind(std::size_t variable, Address address) {
  std::set<std::size_t> loaded_sections;
  for (const Elf64_Shdr& table : elf_.sections()) {
    if (!relocates(table, table.sh_info) || table.sh_size == 0) continue;
    if ((elf_.section(table.sh_info).sh_flags & SHF_ALLOC) != 0) loaded_sections.insert(table.sh_info);
  }
  for (const std::size_t section : loaded_sections) {
    edit_relocations(section, [&](const Relocation& relocation) {
      if (relocation.symbol != variable) return true;
      const Address value = address + static_cast<Address>(relocation.addend);
      if (relocation.type == address_64 || relocation.type == generic_address_64) {
        overwrite(section, relocation.offset, value + read_at<Address>(elf_.content(section), relocation.offset), 8);
      } else if (relocation.type == immediate_low || relocation.type == immediate_high) {
        overwrite(section, relocation.offset + 4, relocation.type == immediate_low ? value : value >> 32, 4);
      } else {
        // An offset into a constant bank is the same in every copy of the module.
        if (symbols_[variable].kind == Symbol::Kind::constant_variable) return true;
        throw InputError("relocation type {} of variable {} is unknown", relocation.type, symbols_[variable].name);
      }
      return false;
    });
  }
}

void Cubin::overwrite(std::size_t section, std::size_t offset, std::uint64_t value, std::size_t bytes) {
  std::string content(elf_.content(section));
  if (offset > content.size() || content.size() - offset < bytes) throw InputError("the file is cut short");
  std::memcpy(content.data() + offset, &value, bytes);
  elf_.replace(section, content);
}

}  // namespace warpstack::isa
