#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "instrument/cuda/driver.hpp"

namespace warpstack::instrument {

/// Keeps what the program's modules and libraries were loaded from, to find a kernel's PTX. Threads may share it.
class Sources {
 public:
  explicit Sources(const Driver& driver) : driver_(driver) {}

  /// `handle` is a module or a library, and `image` whatever the driver takes for one.
  void loaded(const void* handle, const void* image);
  void loaded_from_file(const void* handle, const char* path);
  void unloaded(const void* handle);

  /// The newest PTX with that kernel that the current GPU can run, or nothing. `cubin` is the code that was loaded for
  /// it, in which some compilers leave a copy.
  [[nodiscard]] std::string ptx_of(CUfunction handle, const std::string& name, const std::string* cubin) const;

 private:
  struct Source {
    /// PTX or a fatbin.
    std::string_view bytes;
    /// Null if those are part of the program.
    std::shared_ptr<const std::string> copy;
  };

  void keep(const void* handle, Source source);

  const Driver& driver_;
  mutable std::mutex mutex_;
  std::map<const void*, Source> sources_;
};

}  // namespace warpstack::instrument
