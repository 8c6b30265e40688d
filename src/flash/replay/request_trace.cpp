#include "flash/replay/request_trace.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text_table.hpp"

namespace warpstack::flash {

std::optional<Request> RequestTrace::next() {
  if (const std::optional<RequestRow> row = next_in_time()) return to_request(*row);
  if (requests_ > 0) return std::nullopt;
  throw InputError("{}: holds no requests{}", rows_.lines().name(),
                   options_.only_device ? " of device " + describe_device(*options_.only_device) : "");
}

std::optional<RequestRow> RequestTrace::next_of_device() {
  std::optional<RequestRow> row = rows_.next();
  while (options_.only_device && row && row->device != options_.only_device) row = rows_.next();
  if (!row || options_.only_device || options_.merge_devices) return row;
  if (!first_device_) first_device_ = rows_.format().is_log ? row->device : 0;
  if (row->device == first_device_) return row;
  rows_.lines().refuse(
      fmt::format("the device is {}, not {}; pass --merge-devices to take all for one, or --device to choose one",
                  describe_device(row->device), describe_device(*first_device_)));
}

std::optional<RequestRow> RequestTrace::next_in_time() {
  // A log is written as requests end, and no device holds more than this at once.
  constexpr std::size_t most_ahead = 65536;
  while (ahead_.size() < most_ahead) {
    const std::optional<RequestRow> row = next_of_device();
    if (!rows_.format().is_log) return row;
    if (!row) break;
    // What was queued stands in only where blkparse saw nothing issued, as above a device mapper.
    if (!row->is_only_queued && !std::exchange(has_issued_rows_, true)) {
      if (requests_ > 0) rows_.lines().refuse("events of the action D begin only here; keep those of either D or Q");
      ahead_ = {};
    }
    if (!row->is_only_queued || !has_issued_rows_) ahead_.push(*row);
  }
  if (ahead_.empty()) return std::nullopt;
  const RequestRow earliest = ahead_.top();
  ahead_.pop();
  return earliest;
}

Request RequestTrace::to_request(const RequestRow& row) {
  if (requests_ == 0) first_arrival_ = row.arrival;
  try {
    if (row.arrival < last_arrival_) {
      const Time unit = rows_.format().time_unit;
      const auto count_of = [&](WideCount time) {
        return static_cast<double>(time) / static_cast<double>(unit.count());
      };
      throw InputError("the arrival goes back from {} to {} {}; sort the trace by time", count_of(last_arrival_),
                       count_of(row.arrival), describe_time_unit(unit));
    }
    last_arrival_ = row.arrival;
    // Whatever is cut down here is still out of range.
    const Request request{
        .arrival =
            Time{static_cast<Time::rep>(std::min<WideCount>(row.arrival - first_arrival_, longest_run.count() + 1))},
        .address = address_of(row),
        .bytes = static_cast<std::uint32_t>(std::min<WideCount>(row.bytes, most_request_bytes + 1)),
        .direction = row.direction,
        .id = requests_++};
    check_request(request, options_.capacity);
    used_bits_ |= request.address | request.bytes;
    return request;
  } catch (const InputError& error) {
    throw InputError("{}:{}: {}", rows_.lines().name(), row.line, error.what());
  }
}

std::uint64_t RequestTrace::address_of(const RequestRow& row) {
  const std::uint64_t capacity = options_.capacity;
  if (row.address + row.bytes <= capacity) return static_cast<std::uint64_t>(row.address);
  // No address suits such a size, which is refused for what it is.
  if (row.bytes > std::min<std::uint64_t>(capacity, most_request_bytes)) return 0;
  if (!options_.wraps_addresses) {
    throw InputError("{} bytes at byte {} go past the capacity of {} bytes; pass --wrap-addresses to wrap around it",
                     row.bytes, row.address, capacity);
  }
  ++wrapped_;
  return static_cast<std::uint64_t>(std::min(row.address % capacity, capacity - row.bytes));
}

std::vector<std::string> RequestTrace::warnings() const {
  std::vector<std::string> warnings;
  if (rows_.skipped() > 0)
    warnings.push_back(fmt::format("skipped {} that neither read nor write data", counted(rows_.skipped(), "row")));
  if (rows_.format().name == "tencent" && rows_.format().time_unit == std::chrono::seconds(1))
    warnings.emplace_back(
        "arrivals are whole seconds, so each second's requests queue up and their latency is too high");
  const bool guessed_sectors = !options_.given.sector_bytes && !rows_.format().is_log && rows_.size_unit_bytes() > 1;
  if (guessed_sectors && used_bits_ % (std::uint64_t{default_sector_bytes} * default_sector_bytes) == 0) {
    warnings.emplace_back(
        "every address and size is a multiple of 512 sectors; pass --sector-bytes 1 if they count bytes");
  }
  return warnings;
}

std::string to_trace_line(const Request& request) {
  const std::uint64_t first = request.address / default_sector_bytes;
  const auto end = divide_up<std::uint64_t>(request.address + request.bytes, default_sector_bytes);
  return fmt::format("{} 0 {} {} {}\n", request.arrival / std::chrono::nanoseconds(1), first, end - first,
                     request.direction == Direction::read ? 1 : 0);
}

}  // namespace warpstack::flash
