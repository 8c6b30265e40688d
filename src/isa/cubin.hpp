#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/units.hpp"
#include "isa/elf_file.hpp"
#include "isa/word.hpp"

namespace warpstack::isa {

struct Symbol {
  enum class Kind : std::uint8_t { other, kernel, function, external_function, global_variable, constant_variable };

  std::string name;
  Kind kind = Kind::other;
  std::size_t section = 0;
  std::uint64_t offset = 0;
  std::uint64_t bytes = 0;
};

/// A place that the loader fills with a symbol's address.
struct Relocation {
  std::uint64_t offset = 0;
  std::uint32_t type = 0;
  /// Position in `Cubin::symbols`.
  std::uint32_t symbol = 0;
  std::int64_t addend = 0;
};

/// A module of GPU machine code: what it holds, and the changes that a rewriter needs. Damage is an InputError.
class Cubin {
 public:
  explicit Cubin(std::string bytes);

  [[nodiscard]] const ElfFile& elf() const { return elf_; }
  /// 10 × major + minor.
  [[nodiscard]] std::uint32_t architecture() const;
  [[nodiscard]] const std::vector<Symbol>& symbols() const { return symbols_; }
  /// Its position in `symbols`.
  [[nodiscard]] std::optional<std::size_t> find_kernel(std::string_view name) const;
  [[nodiscard]] std::vector<Relocation> relocations(std::size_t section) const;
  /// Where the jump tables of a code section lead.
  [[nodiscard]] std::vector<std::uint32_t> jump_targets(std::size_t section) const;
  [[nodiscard]] std::uint32_t registers(std::size_t kernel) const;
  [[nodiscard]] std::uint32_t stack_bytes(std::size_t kernel) const;
  /// The data of each entry of that kind in a kernel's own table of attributes.
  [[nodiscard]] std::vector<std::string_view> kernel_attributes(std::size_t kernel, std::uint8_t attribute) const;

  void replace_code(std::size_t section, const std::vector<Word>& code);
  /// Calls `change` on each of a section's relocations, and removes those for which it returns false.
  void edit_relocations(std::size_t section, const std::function<bool(Relocation&)>& change);
  /// Gives each thread of a kernel at least `registers`, and more stack.
  void reserve(std::size_t kernel, std::uint32_t registers, std::uint32_t extra_stack_bytes);
  /// Gives the CTAs of a kernel that uses no barrier one.
  void reserve_barrier(std::size_t kernel);
  /// Makes all code use the variable at `address` and not this module's own.
  void bind(std::size_t variable, Address address);

 private:
  /// Where the module's own table of attributes holds a number about a function.
  [[nodiscard]] std::optional<std::size_t> place_of_attribute(std::uint8_t attribute, std::size_t function) const;
  [[nodiscard]] std::uint32_t attribute_of(std::uint8_t attribute, std::size_t function) const;
  void set_attribute(std::uint8_t attribute, std::size_t function, std::uint32_t value);
  void overwrite(std::size_t section, std::size_t offset, std::uint64_t value, std::size_t bytes);

  ElfFile elf_;
  std::size_t symbol_table_ = 0;
  std::optional<std::size_t> attributes_;
  std::vector<Symbol> symbols_;
};

}  // namespace warpstack::isa
