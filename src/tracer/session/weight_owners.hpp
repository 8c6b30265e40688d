#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "base/units.hpp"

namespace warpstack::tracer {

/// Works out the layers of a compiled model's kernels, in which no module announces itself, from the weights and caches
/// that their parameters point to.
class WeightOwners {
 public:
  /// `layer` is empty for a tensor outside all layers.
  void add(std::string layer, Address first, std::uint64_t bytes);
  void remove(Address first) { tensors_.erase(first); }
  [[nodiscard]] bool empty() const { return tensors_.empty(); }

  /// The layer of the next launch. It is the one that was `announced`, or a part of that. A launch that points to no
  /// tensor continues the layer before it if that has a number, and so lies in the midst of the model.
  std::string layer_of(std::string_view parameters, const std::string& announced);
  /// A module has announced its start or its end.
  void interrupt() { continued_.clear(); }

 private:
  struct Tensor {
    std::string layer;
    Address end = 0;
    std::uint64_t last_use = 0;
  };

  Tensor* used_by(std::string_view parameters);

  std::map<Address, Tensor> tensors_;
  std::uint64_t uses_ = 0;
  std::string continued_;
};

}  // namespace warpstack::tracer
