#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "isa/cubin.hpp"

namespace warpstack::isa {

/// The PTX in a fatbin for the newest architecture up to this one, or nothing. Throws InputError if it is damaged.
std::string newest_ptx(std::string_view fatbin, std::uint32_t architecture);

/// The fatbin that starts at a place in this process.
std::string_view fatbin_at(const char* start);

/// Visits the machine code for one architecture in a cubin, a fatbin, or a program or library that embeds fatbins.
/// Throws InputError for anything else.
void for_each_cubin(std::string file, std::uint32_t architecture, const std::function<void(const Cubin&)>& visit);

/// The same for the code that a card would run: that of the latest architecture, among the file's, which it can.
void for_each_cubin_of_card(const std::string& file, std::uint32_t card,
                            const std::function<void(const Cubin&)>& visit);

}  // namespace warpstack::isa
