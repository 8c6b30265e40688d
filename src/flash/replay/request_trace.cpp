#include "flash/replay/request_trace.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/characters.hpp"
#include "base/error.hpp"
#include "base/text_table.hpp"

namespace warpstack::flash {
namespace {

enum Column : std::uint8_t { arrival_column, device_column, sector_column, size_column, operation_column };
constexpr std::array<std::string_view, 5> column_names{"arrival", "device", "first sector", "size", "operation"};

/// Nearly every line is five short numbers with one separator between them, and traces have billions of lines.
bool parse_plain(std::string_view line, std::array<std::uint64_t, 5>& row) {
  constexpr std::ptrdiff_t safe_digits = 19;
  const char* at = line.data();
  const char* const end = at + line.size();
  char separator = 0;
  for (std::uint64_t& number : row) {
    if (&number != row.data()) {
      if (at == end) return false;
      if (separator == 0 && (*at == ' ' || *at == '\t' || *at == ',')) separator = *at;
      if (*at++ != separator) return false;
    }
    const char* const start = at;
    for (number = 0; at != end && is_digit(*at); ++at) number = 10 * number + (*at - '0');
    if (at == start || at - start > safe_digits) return false;
  }
  return at == end && row[operation_column] <= 1;
}

bool mentions(std::string_view name, std::initializer_list<std::string_view> words) {
  return std::any_of(words.begin(), words.end(), [&](auto word) { return name.find(word) != std::string_view::npos; });
}

std::optional<Column> column_called(std::string_view name) {
  if (mentions(name, {"time", "arriv"})) return arrival_column;
  if (mentions(name, {"dev", "disk"})) return device_column;
  if (mentions(name, {"start", "first", "addr", "offset"})) return sector_column;
  if (mentions(name, {"count", "size", "len", "sectors", "num"})) return size_column;
  if (mentions(name, {"sector", "lba"})) return sector_column;
  if (mentions(name, {"op", "type", "rw", "r/w", "read"})) return operation_column;
  return std::nullopt;
}

bool names_a_longer_unit(std::string_view name) {
  while (name.ends_with(')') || name.ends_with(']')) name.remove_suffix(1);
  const std::string_view unit = name.substr(name.find_last_of("_ ([/") + 1);
  return unit == "s" || unit == "ms" || unit == "us" || unit == "µs" || unit == "sec" || unit == "seconds";
}

}  // namespace

std::optional<Request> RequestTrace::next() {
  for (std::string_view line = rows_.next_line(); !line.empty(); line = rows_.next_line()) {
    if (Row row; !is_reordered_ && parse_plain(line, row)) return to_request(row);
    if (const std::optional<Row> row = parse_with_care(line)) return to_request(*row);
  }
  if (requests_ == 0) throw InputError("{}: holds no requests", rows_.name());
  return std::nullopt;
}

std::optional<RequestTrace::Row> RequestTrace::parse_with_care(std::string_view line) {
  const Cells cells = RowReader::cells_of(line);
  const auto starts_with_digit = [](std::string_view cell) { return !cell.empty() && is_digit(cell.front()); };
  if (cells.empty()) return std::nullopt;
  // A title may hold a date, but a damaged request has more numbers than that.
  if (requests_ == 0 && !starts_with_digit(cells.front()) && std::ranges::count_if(cells, starts_with_digit) <= 1) {
    read_header(cells);
    return std::nullopt;
  }
  if (cells.size() <= std::ranges::max(positions_) || cells.size() > width_) {
    rows_.refuse(fmt::format("expected 5 columns (arrival in ns, device, first sector, sectors, operation), not {}",
                             cells.size()));
  }
  Row row{};
  for (std::size_t column = 0; column < columns; ++column) row[column] = parse_cell(cells[positions_[column]], column);
  return row;
}

void RequestTrace::read_header(const Cells& cells) {
  if (cells.size() < columns) return;
  std::array<std::size_t, columns> positions{};
  constexpr std::size_t nowhere = std::string_view::npos;
  positions.fill(nowhere);
  std::size_t named = 0;
  bool is_out_of_order = false;
  for (std::size_t position = 0; position < cells.size(); ++position) {
    const std::string name = lower_case(cells[position]);
    const std::optional<Column> column = column_called(name);
    if (!column) continue;
    if (*column == arrival_column && names_a_longer_unit(name)) {
      rows_.refuse(fmt::format("the header says '{}', but arrivals must be in ns", cells[position]));
    }
    if (mentions(name, {"byte"}) && options_.sector_bytes != 1) {
      rows_.refuse(fmt::format("the header says '{}'; pass --sector-bytes 1 if it counts bytes", cells[position]));
    }
    positions[*column] = position;
    ++named;
    is_out_of_order |= *column != position;
  }
  if (named == columns && std::ranges::count(positions, nowhere) == 0) {
    positions_ = positions;
    width_ = cells.size();
    is_reordered_ = is_out_of_order;
  } else if (is_out_of_order && cells.size() == columns && named > 2) {
    rows_.refuse("the header must name the columns arrival, device, sector, size and operation");
  }
}

std::uint64_t RequestTrace::parse_cell(std::string_view cell, std::size_t column) const {
  const auto refuse = [&](std::string_view cause) {
    rows_.refuse(fmt::format("the {} '{}' {}", column_names[column], shortened(std::string(cell), 40), cause));
  };
  if (column == operation_column) {
    const std::string word = lower_case(cell);
    if (word == "1" || word == "1.0" || word == "r" || word == "read") return 1;
    if (word != "0" && word != "0.0" && word != "w" && word != "write") refuse("is none of 0 or W, and 1 or R");
    return 0;
  }
  const bool is_hexadecimal = cell.starts_with("0x") || cell.starts_with("0X");
  const char* const start = cell.data() + (is_hexadecimal ? 2 : cell.starts_with('+') ? 1 : 0);
  const char* const end = cell.data() + cell.size();
  std::uint64_t whole = 0;
  const auto [rest, error] = std::from_chars(start, end, whole, is_hexadecimal ? 16 : 10);
  if (error == std::errc::result_out_of_range) refuse("is too large");
  if (error == std::errc() && rest == end) return whole;
  if (whole > 0 && rest - start <= 3 && end - rest == 4 && (*rest == '.' || *rest == ',')) {
    refuse("could have decimals or thousands; write a whole number without separators");
  }

  // Spreadsheets and scripts write whole numbers as 1500.0 or 2e+06.
  constexpr double largest_exact = 1ULL << 53;
  double real = 0;
  const auto [real_rest, real_error] = std::from_chars(start, end, real);
  if (real_error != std::errc() || real_rest != end || !(real >= 0) || std::trunc(real) != real) {
    refuse(column == arrival_column ? "is not a whole number of nanoseconds, 0 or more"
                                    : "is not a whole number, 0 or more");
  }
  if (real > largest_exact) refuse("is too large to be exact in this form");
  return static_cast<std::uint64_t>(real);
}

Request RequestTrace::to_request(const Row& row) {
  const auto [arrival, device, sector, sectors, operation] = row;
  rows_.note_row();
  if (requests_ == 0) first_arrival_ = arrival;
  if (arrival < last_arrival_)
    rows_.refuse(fmt::format("the arrival goes back from {} to {} ns", last_arrival_, arrival));
  last_arrival_ = arrival;
  if (device != 0 && !options_.merge_devices) {
    rows_.refuse(fmt::format("the device is {}, not 0; pass --merge-devices to take all for one", device));
  }
  std::uint64_t address = 0;
  if (__builtin_mul_overflow(sector, options_.sector_bytes, &address)) {
    rows_.refuse(fmt::format("sector {} is past the capacity of {} bytes", sector, options_.capacity));
  }
  // Whatever is cut down here is still out of range.
  constexpr std::uint64_t too_late = longest_run / std::chrono::nanoseconds(1) + 1;
  constexpr std::uint64_t too_large = most_request_bytes + 1;
  const Request request{
      .arrival = std::chrono::nanoseconds(std::min(arrival - first_arrival_, too_late)),
      .address = address,
      .bytes = static_cast<std::uint32_t>(std::min(std::min(sectors, too_large) * options_.sector_bytes, too_large)),
      .direction = operation == 0 ? Direction::write : Direction::read,
      .id = requests_++};
  try {
    check_request(request, options_.capacity);
  } catch (const InputError& error) {
    rows_.refuse(error.what());
  }
  return request;
}

std::string to_trace_line(const Request& request) {
  const std::uint64_t first = request.address / default_sector_bytes;
  const auto end = divide_up<std::uint64_t>(request.address + request.bytes, default_sector_bytes);
  return fmt::format("{} 0 {} {} {}\n", request.arrival / std::chrono::nanoseconds(1), first, end - first,
                     request.direction == Direction::read ? 1 : 0);
}

}  // namespace warpstack::flash
