#pragma once

#include <string>

namespace warpstack::trace {

/// The C++ signature behind a mangled name. Any other name comes back unchanged.
std::string demangled(const std::string& name);

/// For a column of a table: demangled and printable, without return type, namespaces and parameters, and cut short.
std::string short_name(const std::string& name, std::size_t width = 40);

}  // namespace warpstack::trace
