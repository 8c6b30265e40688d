#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "instrument/cuda/sources.hpp"

namespace warpstack::instrument {

/// Keeps the machine code of the program's modules, to say where a function came from.
///
/// CUPTI shows a module's final code as it is loaded, but not its handle. So each module is claimed by the call during
/// which it was loaded, if that call names one. Others are recognised by what they hold. Threads may share it.
class Modules {
 public:
  /// A cubin. It expires when its module is unloaded.
  using Image = std::shared_ptr<const std::string>;

  explicit Modules(const Driver& driver) : sources(driver), driver_(driver) {}

  // These three run inside the driver, and so must not call it.
  void loaded(CUcontext context, const CUpti_ModuleResourceData& module);
  void unloading(CUcontext context, std::uint32_t id);
  void context_ending(CUcontext context);

  /// Whether the calling thread has loaded a module since it last called `claim`.
  [[nodiscard]] static bool has_unclaimed();
  /// Says that the module that this thread loaded last is `handle`, or is unknown if that is null.
  void claim(CUmodule handle);
  /// Throws Failure if the function's code is unknown.
  Image image_of(CUfunction handle, const std::string& name);

  Sources sources;
  /// While it is set, what the thread loads is not the program's.
  static inline thread_local bool loading_own = false;

 private:
  struct Entry {
    CUcontext context = nullptr;
    std::uint32_t id = 0;
    CUmodule handle = nullptr;
    Image image;
  };

  Image recognise(std::vector<Image> candidates, CUfunction function, CUmodule module, const std::string& name) const;

  const Driver& driver_;
  std::mutex mutex_;
  std::vector<Entry> entries_;
};

}  // namespace warpstack::instrument
