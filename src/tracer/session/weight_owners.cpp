#include "tracer/session/weight_owners.hpp"

#include <cstring>
#include <utility>

#include "trace/layer_number.hpp"

namespace warpstack::tracer {
namespace {

/// The padding after a number of 32 bits often holds the upper half of some earlier pointer.
bool may_be_padded_number(Address word) {
  constexpr std::int32_t largest_usual = 1 << 20;
  const auto number = static_cast<std::int32_t>(word);
  return number >= -largest_usual && number <= largest_usual;
}

}  // namespace

void WeightOwners::add(std::string layer, Address first, std::uint64_t bytes) {
  tensors_[first] = {std::move(layer), first + bytes};
}

/// Unused parameters may still hold the pointers of the last launches, so the tensor that has rested longest counts.
/// Of those that a fused kernel always uses together, that is the first.
WeightOwners::Tensor* WeightOwners::used_by(std::string_view parameters) {
  Tensor* chosen = nullptr;
  std::uint64_t oldest = ++uses_;
  for (std::size_t at = 0; at + sizeof(Address) <= parameters.size(); at += sizeof(Address)) {
    Address pointer = 0;
    std::memcpy(&pointer, &parameters[at], sizeof pointer);
    auto next = tensors_.upper_bound(pointer);
    if (next == tensors_.begin() || may_be_padded_number(pointer)) continue;
    Tensor& tensor = (--next)->second;
    if (pointer >= tensor.end) continue;
    if (const std::uint64_t last_use = std::exchange(tensor.last_use, uses_); last_use < oldest) {
      oldest = last_use;
      chosen = &tensor;
    }
  }
  return chosen;
}

std::string WeightOwners::layer_of(std::string_view parameters, const std::string& announced) {
  const Tensor* const tensor = used_by(parameters);
  const std::string layer = tensor != nullptr ? tensor->layer : continued_;
  continued_ = trace::find_layer_number(layer) ? layer : "";
  return announced.empty() || layer.starts_with(announced + '.') ? layer : announced;
}

}  // namespace warpstack::tracer
