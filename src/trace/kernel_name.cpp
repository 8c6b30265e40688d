#include "trace/kernel_name.hpp"

#include <cxxabi.h>

#include <cctype>
#include <cstdlib>
#include <memory>
#include <string_view>

#include "base/text_table.hpp"
#include "trace/malformed.hpp"

namespace warpstack::trace {
namespace {

std::string_view without_parameters(std::string_view signature) {
  if (!signature.ends_with(')')) return signature;
  int depth = 0;
  for (std::size_t i = signature.size() - 1; i > 0; --i) {
    if (signature[i] == ')') ++depth;
    if (signature[i] == '(' && --depth == 0) return signature.substr(0, i);
  }
  return signature;
}

std::string without_namespaces(std::string_view name) {
  constexpr std::string_view anonymous = "(anonymous namespace)::";
  const auto in_identifier = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  std::string kept;
  while (!name.empty()) {
    if (name.starts_with(anonymous)) {
      name.remove_prefix(anonymous.size());
    } else if (name.starts_with("::") && !kept.empty() && in_identifier(kept.back())) {
      while (!kept.empty() && in_identifier(kept.back())) kept.pop_back();
      name.remove_prefix(2);
    } else {
      kept += name.front();
      name.remove_prefix(1);
    }
  }
  return kept;
}

}  // namespace

std::string demangled(const std::string& name) {
  // Without the prefix, a kernel called `f` would be read as the type `float`.
  if (!name.starts_with("_Z")) return name;
  const auto release = [](char* text) { std::free(text); };
  const std::unique_ptr<char, decltype(release)> text(abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr));
  return text ? text.get() : name;
}

std::string short_name(const std::string& name, std::size_t width) {
  constexpr std::string_view return_type = "void ";
  const std::string signature = demangled(name);
  std::string_view core = without_parameters(signature);
  if (core.starts_with(return_type)) core.remove_prefix(return_type.size());
  return shortened(printable(without_namespaces(core)), width);
}

}  // namespace warpstack::trace
