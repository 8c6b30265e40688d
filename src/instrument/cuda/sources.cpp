#include "instrument/cuda/sources.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <cstring>

#include "base/text_file.hpp"
#include "instrument/cuda/interceptor.hpp"
#include "isa/fatbin.hpp"

namespace warpstack::instrument {
namespace {

/// What nvcc puts in front of a fatbin in a program.
struct FatbinWrapper {
  static constexpr std::string_view magic = "\xb1\x43\x62\x46";

  std::uint32_t start, version;
  const char* fatbin;
};
constexpr std::string_view fatbin_magic = "\x50\xed\x55\xba";

bool has_magic(const char* image, std::string_view magic) {
  return std::strncmp(image, magic.data(), magic.size()) == 0;
}

bool defines_kernel(const std::string& ptx, const std::string& name) {
  for (std::size_t at = 0; (at = ptx.find(".entry " + name, at)) != std::string::npos;) {
    at += std::string_view(".entry ").size() + name.size();
    if (std::string_view("( \n\r\t{").find(ptx[at]) != std::string_view::npos) return true;
  }
  return false;
}

/// With line numbers, ptxas keeps its input, with a zero after each line.
std::string ptx_in_cubin(const std::string& bytes) {
  const isa::Cubin cubin(bytes);
  const std::optional<std::size_t> section = cubin.elf().find(".nv_debug_ptx_txt");
  std::string text(section ? cubin.elf().content(*section) : "");
  std::ranges::replace(text, '\0', '\n');
  return text;
}

}  // namespace

void Sources::keep(const void* handle, Source source) {
  const std::lock_guard lock(mutex_);
  sources_[handle] = std::move(source);
}

void Sources::loaded(const void* handle, const void* image) {
  const auto* start = static_cast<const char*>(image);
  if (has_magic(start, FatbinWrapper::magic)) start = static_cast<const FatbinWrapper*>(image)->fatbin;
  if (has_magic(start, ELFMAG)) return keep(handle, {});
  Source source{has_magic(start, fatbin_magic) ? isa::fatbin_at(start) : start};
  if (Dl_info file{}; ::dladdr(start, &file) == 0) {
    source.copy = std::make_shared<const std::string>(source.bytes);
    source.bytes = *source.copy;
  }
  keep(handle, std::move(source));
}

void Sources::loaded_from_file(const void* handle, const char* path) {
  const auto copy = std::make_shared<const std::string>(bytes_of_file(path));
  keep(handle, copy->starts_with(ELFMAG) ? Source{} : Source{*copy, copy});
}

void Sources::unloaded(const void* handle) {
  const std::lock_guard lock(mutex_);
  sources_.erase(handle);
}

std::string Sources::ptx_of(CUfunction handle, const std::string& name, const std::string* cubin) const {
  const std::uint32_t architecture = driver_.describe_device(driver_.device_of(CUcontext{})).architecture;
  CUlibrary library = nullptr;
  if (driver_.library_of != nullptr) driver_.library_of(&library, reinterpret_cast<CUkernel>(handle));
  const void* const owner = library != nullptr ? static_cast<const void*>(library) : driver_.module_of(handle);

  const std::lock_guard lock(mutex_);
  // A function does not tell which library it is from, and then all are searched.
  std::string found;
  for (const auto& [loaded_as, source] : sources_) {
    if (loaded_as != owner && sources_.contains(owner)) continue;
    std::string ptx = source.bytes.starts_with(fatbin_magic) ? isa::newest_ptx(source.bytes, architecture)
                                                             : std::string(source.bytes);
    if (!defines_kernel(ptx, name)) continue;
    if (!found.empty() && found != ptx) throw Failure("several modules have PTX for a kernel of its name");
    found = std::move(ptx);
  }
  if (found.empty() && cubin != nullptr) found = ptx_in_cubin(*cubin);
  return defines_kernel(found, name) ? found : "";
}

void Interceptor::watch_sources() {
  Sources& sources = modules_.sources;
  after(API(cuModuleLoadData), [&](const auto& p) { sources.loaded(*p.module, p.image); });
  after(API(cuModuleLoadDataEx), [&](const auto& p) { sources.loaded(*p.module, p.image); });
  after(API(cuModuleLoadFatBinary), [&](const auto& p) { sources.loaded(*p.module, p.fatCubin); });
  after(API(cuLibraryLoadData), [&](const auto& p) { sources.loaded(*p.library, p.code); });
  after(API(cuModuleLoad), [&](const auto& p) { sources.loaded_from_file(*p.module, p.fname); });
  after(API(cuLibraryLoadFromFile), [&](const auto& p) { sources.loaded_from_file(*p.library, p.fileName); });
  after(API(cuModuleUnload), [&](const auto& p) { sources.unloaded(p.hmod); });
  after(API(cuLibraryUnload), [&](const auto& p) { sources.unloaded(p.library); });
}

}  // namespace warpstack::instrument
