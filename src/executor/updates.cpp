#include "executor/updates.hpp"

#include <atomic>
#include <cstring>

#include "executor/number_formats.hpp"

namespace warpstack::executor {
namespace {

template <class Value>
Value value_at(const std::byte* place) {
  Value value;
  std::memcpy(&value, place, sizeof value);
  return value;
}

/// `function` is a lambda with no captures, from the old value and the operand's address to the new value.
template <class Value, class Function>
void set_combine(Update& update, Function /*function*/) {
  update.element_bytes = sizeof(Value);
  update.combine = [](std::byte* place, const std::byte* operand) {
    const auto value = static_cast<Value>(Function()(value_at<Value>(place), value_at<Value>(operand), operand));
    std::memcpy(place, &value, sizeof value);
  };
}

template <class Value>
void choose_for_integers(Update& update, Update::Kind kind) {
  using enum Update::Kind;
  using Bits = const std::byte*;
  const auto use = [&](Update::Kind wanted, auto function) {
    if (kind == wanted) set_combine<Value>(update, function);
  };
  use(add, [](Value a, Value b, Bits) {
    __builtin_add_overflow(a, b, &a);
    return a;
  });
  use(min, [](Value a, Value b, Bits) { return std::min(a, b); });
  use(max, [](Value a, Value b, Bits) { return std::max(a, b); });
  use(increment, [](Value a, Value b, Bits) { return a >= b ? 0 : a + 1; });
  use(decrement, [](Value a, Value b, Bits) { return a == 0 || a > b ? b : a - 1; });
  use(bit_and, [](Value a, Value b, Bits) { return a & b; });
  use(bit_or, [](Value a, Value b, Bits) { return a | b; });
  use(bit_xor, [](Value a, Value b, Bits) { return a ^ b; });
  use(exchange, [](Value, Value b, Bits) { return b; });
  use(compare_and_swap, [](Value a, Value b, Bits both) { return a == b ? value_at<Value>(both + sizeof b) : a; });
}

template <const FloatFormat& format>
void choose_for_halves(Update& update, Update::Kind kind) {
  const auto use = [&](Update::Kind wanted, auto function) {
    if (kind != wanted) return;
    set_combine<std::uint16_t>(update, [](std::uint16_t a, std::uint16_t b, const std::byte* /*operand*/) {
      return format.narrow(decltype(function)()(format.widen(a), format.widen(b)));
    });
  };
  use(Update::Kind::add, [](float a, float b) { return add_rounding_to_odd<double>(a, b); });
  use(Update::Kind::min, [](float a, float b) { return min_or_max(true, a, b); });
  use(Update::Kind::max, [](float a, float b) { return min_or_max(false, a, b); });
}

template <class Word>
void apply_atomically(const Update& update, std::byte* place, const std::byte* operand, std::byte* old) {
  const std::atomic_ref word(*reinterpret_cast<Word*>(place));
  Word before = word.load();
  Word after = 0;
  do {
    after = before;
    update.apply(reinterpret_cast<std::byte*>(&after), operand, old, false);
  } while (!word.compare_exchange_weak(before, after));
}

}  // namespace

Update::Update(Kind kind, Type type, int elements) {
  using Bits = const std::byte*;
  if (type == Type::u8) choose_for_integers<std::uint8_t>(*this, kind);
  if (type == Type::u16) choose_for_integers<std::uint16_t>(*this, kind);
  if (type == Type::u32) choose_for_integers<std::uint32_t>(*this, kind);
  if (type == Type::s32) choose_for_integers<std::int32_t>(*this, kind);
  if (type == Type::u64) choose_for_integers<std::uint64_t>(*this, kind);
  if (type == Type::s64) choose_for_integers<std::int64_t>(*this, kind);
  if (type == Type::b128) choose_for_integers<__uint128_t>(*this, kind);
  if (type == Type::half) choose_for_halves<f16>(*this, kind);
  if (type == Type::bfloat) choose_for_halves<bf16>(*this, kind);
  if (kind == Kind::add && type == Type::f32)
    set_combine<float>(*this, [](float a, float b, Bits) { return canonical(a + b); });
  if (kind == Kind::add && type == Type::f64)
    set_combine<double>(*this, [](double a, double b, Bits) { return a + b; });
  if (kind == Kind::add && type == Type::f32_flushed) {
    set_combine<float>(
        *this, [](float a, float b, Bits) { return canonical(flush_denormal(flush_denormal(a) + flush_denormal(b))); });
  }
  bytes = static_cast<std::int16_t>(element_bytes * elements);
}

void Update::apply(std::byte* place, const std::byte* operand, std::byte* old, bool concurrent) const {
  if (concurrent && bytes == 4) return apply_atomically<std::uint32_t>(*this, place, operand, old);
  if (concurrent && bytes == 8) return apply_atomically<std::uint64_t>(*this, place, operand, old);
  if (old != nullptr) std::memcpy(old, place, bytes);
  for (int at = 0; at < bytes; at += element_bytes) combine(place + at, operand + at);
}

void UpdateQueue::add(const Update& update, Address address, std::byte* place, const std::byte* operand) {
  std::memcpy(entries_.emplace_back(Entry{update, place}).operand.data(), operand, update.bytes);
  first_ = std::min(first_, address);
  end_ = std::max(end_, address + update.bytes);
}

void UpdateQueue::apply_all(bool concurrent) {
  for (const Entry& entry : entries_) entry.update.apply(entry.place, entry.operand.data(), nullptr, concurrent);
  entries_.clear();
  first_ = ~Address{0};
  end_ = 0;
}

}  // namespace warpstack::executor
