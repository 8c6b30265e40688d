#pragma once

#include <list>
#include <map>
#include <string>

#include "executor/gpu.hpp"

namespace warpstack::executor::runtime {

/// The kernels and variables that a program announces as it starts, each by an address in the host. Their code is
/// loaded at its first use.
class Registry {
 public:
  struct Fatbin {
    const char* bytes = nullptr;
    Module* module = nullptr;
  };

  /// With what `cudaFuncSetAttribute` has set.
  struct Kernel {
    Fatbin* fatbin = nullptr;
    std::string name;
    std::optional<int> most_dynamic_shared_bytes;
    std::optional<int> carveout_percent;
    std::optional<int> cache_percent;
    bool allows_large_clusters = false;
  };

  struct Variable {
    Address address = 0;
    std::uint64_t bytes = 0;
  };

  explicit Registry(Gpu& gpu) : gpu_(gpu) {}

  Fatbin& add_fatbin(const void* bytes) { return fatbins_.emplace_back(static_cast<const char*>(bytes)); }
  void remove(const Fatbin& fatbin);
  void add_kernel(const void* key, Fatbin& fatbin, const char* name) { kernels_[key] = {&fatbin, name}; }
  void add_variable(const void* key, Fatbin& fatbin, const char* name) { variables_[key] = {&fatbin, name}; }

  /// These throw Refusal for a key that is unknown, or code that is not for this GPU.
  Kernel& kernel(const void* key);
  Function& function_of(const Kernel& kernel);
  Variable variable(const void* key);

  /// Variables get their first values again.
  void reset();

 private:
  Module& module_of(Fatbin& fatbin, const std::string& wanted);

  Gpu& gpu_;
  std::list<Fatbin> fatbins_;
  std::map<const void*, Kernel> kernels_;
  std::map<const void*, std::pair<Fatbin*, std::string>> variables_;
};

}  // namespace warpstack::executor::runtime
