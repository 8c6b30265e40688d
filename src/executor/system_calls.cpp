#include "executor/system_calls.hpp"

#include <fmt/printf.h>

#include "executor/memory_access.hpp"
#include "executor/warp.hpp"

namespace warpstack::executor {
namespace {

/// Reads memory as one thread sees it.
struct ThreadView {
  Warp& warp;
  int lane;

  template <class Value>
  [[nodiscard]] Value at(Address address) const {
    const Range range = find_range(warp, isa::MemorySpace::generic, address, sizeof(Value), lane);
    if (!range.is_known(warp)) throw LaneFault(FaultKind::missing_data, lane, "prints a value that is missing");
    Value value;
    std::memcpy(static_cast<void*>(&value), range.data, sizeof value);
    return value;
  }
  [[nodiscard]] std::string text_at(Address address) const {
    if (address == 0) return "(null)";
    std::string text;
    for (char c = 0; (c = at<char>(address + text.size())) != 0;) text += c;
    return text;
  }
};

class Printer {
 public:
  Printer(ThreadView thread, Address arguments) : thread_(thread), next_(arguments) {}

  std::string print(std::string_view format) {
    std::string out;
    for (std::size_t start = 0; (start = format.find('%')) != std::string_view::npos;) {
      const std::size_t end = format.find_first_not_of("#0- +*.123456789hlLzjt", start + 1);
      if (end == std::string_view::npos) break;
      out += format.substr(0, start);
      out += convert(format.substr(start, end - start), format[end]);
      format.remove_prefix(end + 1);
    }
    return out += format;
  }
  [[nodiscard]] std::uint32_t arguments_taken() const { return taken_; }

 private:
  template <class Value>
  Value take() {
    ++taken_;
    next_ = round_up<Address>(next_, sizeof(Value)) + sizeof(Value);
    return thread_.at<Value>(next_ - sizeof(Value));
  }

  /// `start` is all of a conversion but its last letter.
  std::string convert(std::string_view start, char letter) {
    std::string form;
    for (const char c : start) form += c == '*' ? std::to_string(take<int>()) : std::string(1, c);
    form += letter;
    const auto is = [&](std::string_view letters) { return letters.find(letter) != std::string_view::npos; };
    try {
      if (is("cdiouxX") && start.find_first_of("lzjt") != std::string_view::npos)
        return fmt::sprintf(form, take<std::int64_t>());
      if (is("cdiouxX")) return fmt::sprintf(form, take<int>());
      if (is("aAeEfFgG")) return fmt::sprintf(form, take<double>());
      if (is("p")) return fmt::sprintf(form, take<const void*>());
      if (is("s")) return fmt::sprintf(form, thread_.text_at(take<Address>()));
    } catch (const fmt::format_error&) {
      return form;
    }
    return letter == '%' ? "%" : form;
  }

  ThreadView thread_;
  Address next_;
  std::uint32_t taken_ = 0;
};

}  // namespace

void SystemCalls::call(std::size_t function, Warp& warp, int lane) {
  const ThreadView thread{warp, lane};
  // Arguments come in R4 and up, and the result goes there.
  const auto argument = [&](std::uint32_t n) { return warp.pair({rows::general + 4 + 2 * n, false}, lane); };
  const std::string_view name = function < Module::system_functions.size() ? Module::system_functions.at(function) : "";
  std::uint64_t result = 0;
  if (name == "vprintf") {
    Printer printer(thread, argument(1));
    output_ += printer.print(thread.text_at(argument(0)));
    if (output_.size() > mib) flush_output();
    result = printer.arguments_taken();
  } else if (name == "malloc") {
    result = allocate(argument(0));
  } else if (name == "free") {
    release(argument(0), lane);
  } else if (name == "__assertfail") {
    throw LaneFault(FaultKind::assertion, lane, "fails the assertion `{}` at {}:{}", thread.text_at(argument(0)),
                    thread.text_at(argument(1)), static_cast<std::uint32_t>(argument(2)));
  } else {
    throw LaneFault(FaultKind::instruction, lane, "calls a function of the driver that the executor lacks");
  }
  warp.write({rows::general + 4}, lane_bit(lane), Lanes<std::uint64_t>(result));
}

void SystemCalls::flush_output() {
  if (output_.empty()) return;
  std::fwrite(output_.data(), 1, output_.size(), stdout);
  std::fflush(stdout);
  output_.clear();
}

void SystemCalls::make_heap() {
  if (!std::exchange(has_heap_, true)) free_blocks_[memory_.allocate(heap_bytes).address] = heap_bytes;
}

Address SystemCalls::allocate(std::uint64_t bytes) {
  if (bytes > heap_bytes) return 0;
  bytes = round_up<std::uint64_t>(std::max<std::uint64_t>(bytes, 1), 16);
  const auto block = std::ranges::find_if(free_blocks_, [&](const auto& entry) { return entry.second >= bytes; });
  if (block == free_blocks_.end()) return 0;
  const auto [address, size] = *block;
  free_blocks_.erase(block);
  if (size > bytes) free_blocks_[address + bytes] = size - bytes;
  used_blocks_[address] = bytes;
  return address;
}

void SystemCalls::release(Address address, int lane) {
  if (address == 0) return;
  auto used = used_blocks_.extract(address);
  if (used.empty()) throw LaneFault(FaultKind::address, lane, "frees {:#x}, which malloc did not return", address);
  auto block = free_blocks_.insert(std::move(used)).position;
  if (block != free_blocks_.begin() && std::prev(block)->first + std::prev(block)->second == address) --block;
  for (auto next = std::next(block); next != free_blocks_.end() && next->first == block->first + block->second;) {
    block->second += next->second;
    next = free_blocks_.erase(next);
  }
}

}  // namespace warpstack::executor
