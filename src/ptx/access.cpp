#include "ptx/access.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/characters.hpp"

namespace warpstack::ptx {
namespace {

using Base = Bracket::Base;
using Coverage = Access::Coverage;

bool is_any_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::find(words.begin(), words.end(), word) != words.end();
}

/// In order, and without what follows `::`.
std::vector<std::string_view> spaces_of(const Instruction& instruction) {
  std::vector<std::string_view> spaces;
  for (std::string_view word : instruction.words) {
    word = word.substr(0, word.find(':'));
    if (is_any_of(word, {"global", "shared", "local", "const", "param"})) spaces.push_back(word);
  }
  return spaces;
}

/// The size of a type such as `u8` or `bf16x2`, times that of the vector. 0 if there is no type.
int bytes_of_type(const Instruction& instruction) {
  int bits = 0;
  int elements = 1;
  for (std::string_view word : instruction.words) {
    if (is_any_of(word, {"v2", "v4", "v8"})) elements = word[1] - '0';
    const int halves = word.ends_with("x2") ? 2 : 1;
    word.remove_suffix(halves == 2 ? 2 : 0);
    const std::string_view digits = word.substr(std::min(word.find_first_of("0123456789"), word.size()));
    if (is_any_of(word.substr(0, word.size() - digits.size()), {"b", "u", "s", "f", "bf"}) &&
        is_any_of(digits, {"8", "16", "32", "64", "128"})) {
      bits = halves * parse_number<int>(digits).value_or(0);
    }
  }
  return bits / 8 * elements;
}

Access unsupported(std::string_view reason) { return {.reason = reason}; }

Access rewritten(const Instruction& instruction, std::size_t bracket, bool is_generic, std::string bytes,
                 std::uint32_t kind) {
  if (bracket >= instruction.brackets.size() || instruction.brackets[bracket].kind == Base::unknown ||
      instruction.brackets[bracket].kind == Base::predicate) {
    return unsupported("its address has an unknown form");
  }
  const Bracket& address = instruction.brackets[bracket];
  if (address.kind == Base::other_variable) return {Coverage::other_space};
  if (bytes.empty() || bytes == "0") return unsupported("its size is unknown");
  return {Coverage::rewritten, {}, &address, is_generic, std::move(bytes), kind};
}

/// `cp.async`, `cp.async.bulk` and `cp.reduce.async.bulk` name the destination's space and then the source's.
Access copy_of(const Instruction& instruction, const std::vector<std::string_view>& spaces) {
  if (instruction.has("tensor")) return unsupported("its addresses are in a tensor map");
  const auto global = static_cast<std::size_t>(std::find(spaces.begin(), spaces.end(), "global") - spaces.begin());
  if (global == spaces.size() && (!spaces.empty() || instruction.has("mbarrier"))) return {Coverage::other_space};
  const std::size_t size = instruction.has("prefetch") ? 1 : 2;
  if (global == spaces.size() || instruction.operands.size() <= size)
    return unsupported("it is an unknown kind of copy");
  std::uint32_t kind = Access::is_async | (global == 0 ? Access::writes : Access::reads);
  if (instruction.has("reduce")) kind |= Access::reads;
  return rewritten(instruction, global, false, instruction.operands[size], instruction.has("prefetch") ? 0 : kind);
}

}  // namespace

std::string Access::address_into(std::string_view to) const {
  std::string text =
      fmt::format("{} {}, {}; ", address->kind == Base::narrow_register ? "cvt.u64.u32" : "mov.u64", to, address->base);
  if (!address->offset.empty()) text += fmt::format("add.s64 {0}, {0}, {1}; ", to, address->offset);
  if (!is_generic || address->kind == Base::global_variable) text += fmt::format("cvta.global.u64 {0}, {0}; ", to);
  return text;
}

Access access_of(const Instruction& instruction) {
  const std::string_view name = instruction.words[0];
  const std::vector<std::string_view> spaces = spaces_of(instruction);
  if (name == "cp") return copy_of(instruction, spaces);
  const bool is_global = std::find(spaces.begin(), spaces.end(), "global") != spaces.end();
  // Generic addresses of these must lead to shared or tensor memory, and the last two move no data.
  const bool is_on_chip = is_any_of(name, {"mbarrier", "ldmatrix", "stmatrix", "tcgen05", "clusterlaunchcontrol",
                                           "fence", "createpolicy"}) ||
                          (name == "st" && instruction.has("bulk"));
  if (is_on_chip || (!spaces.empty() && !is_global)) return {Coverage::other_space};

  if (is_any_of(name, {"prefetch", "prefetchu", "applypriority"})) return rewritten(instruction, 0, !is_global, "1", 0);
  if (is_any_of(name, {"tex", "tld4", "txq", "suld", "sust", "sured", "suq"}))
    return unsupported("it uses a texture or a surface");
  if (!is_any_of(name, {"ld", "ldu", "st", "atom", "red"}))
    return unsupported("the pass does not know which bytes it touches");
  const std::uint32_t kind = (name == "st" ? 0 : Access::reads) | (name.starts_with("ld") ? 0 : Access::writes) |
                             (instruction.has("async") ? Access::is_async : 0);
  // With an mbarrier, the store goes to another CTA's shared memory.
  if (instruction.has("async") && instruction.brackets.size() > 1) return {Coverage::other_space};
  return rewritten(instruction, 0, !is_global, std::to_string(bytes_of_type(instruction)), kind);
}

}  // namespace warpstack::ptx
