#pragma once

#include <driver_types.h>

#include <map>

namespace warpstack::executor::runtime {

[[noreturn]] void refuse_handle();

/// Objects that a program makes and destroys. No handle is used twice, so a stale one is always found out.
template <class Handle, class Object>
class Handles {
 public:
  Handle add(Object object = {}) {
    last_ += step;
    return objects_.emplace(reinterpret_cast<Handle>(last_), std::move(object)).first->first;
  }
  /// Both throw Refusal.
  Object& operator[](Handle handle) {
    const auto found = objects_.find(handle);
    if (found == objects_.end()) refuse_handle();
    return found->second;
  }
  void remove(Handle handle) {
    if (objects_.erase(handle) == 0) refuse_handle();
  }

  auto begin() { return objects_.begin(); }
  auto end() { return objects_.end(); }

 private:
  /// Small numbers stand for the default streams.
  static constexpr std::uintptr_t step = 16;

  std::map<Handle, Object> objects_;
  std::uintptr_t last_ = 0;
};

}  // namespace warpstack::executor::runtime
