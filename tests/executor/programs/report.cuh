// What the programs in this folder share. Each prints one line for a case, and prints the same on a GPU and on the
// executor. The files in ../card hold what an H200 printed.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <string>
#include <vector>

#define CHECK(call)                                                               \
  do {                                                                            \
    if (const cudaError_t error = (call); error != cudaSuccess) {                 \
      std::printf("line %d: %s: %s\n", __LINE__, #call, cudaGetErrorName(error)); \
      std::exit(1);                                                               \
    }                                                                             \
  } while (false)

// Cases for some generations only.
#define SKIP(...)
#if __CUDA_ARCH_LIST__ >= 860
#define SINCE_86(...) __VA_ARGS__
#else
#define SINCE_86 SKIP
#endif
#if __CUDA_ARCH_LIST__ >= 890
#define SINCE_89(...) __VA_ARGS__
#else
#define SINCE_89 SKIP
#endif
#if __CUDA_ARCH_LIST__ >= 900
#define SINCE_90(...) __VA_ARGS__
#define X_SINCE_90(X) X
#else
#define SINCE_90 SKIP
#define X_SINCE_90(X) SKIP
#endif
#if __CUDA_ARCH_LIST__ == 900
#define ONLY_90(...) __VA_ARGS__
#else
#define ONLY_90 SKIP
#endif

using u8 = std::uint8_t;
using u16 = std::uint16_t;
using u32 = std::uint32_t;
using u64 = unsigned long long;

/// An array in device memory.
template <class Item>
class Buffer {
 public:
  explicit Buffer(const std::vector<Item>& items) : size_(items.size()) {
    CHECK(cudaMalloc(&data_, size_ * sizeof(Item)));
    CHECK(cudaMemcpy(data_, items.data(), size_ * sizeof(Item), cudaMemcpyHostToDevice));
  }
  explicit Buffer(std::size_t size) : Buffer(std::vector<Item>(size)) {}
  Buffer(const Buffer&) = delete;
  ~Buffer() { cudaFree(data_); }

  operator Item*() const { return data_; }
  std::vector<Item> read() const {
    CHECK(cudaGetLastError());
    std::vector<Item> items(size_);
    CHECK(cudaMemcpy(items.data(), data_, size_ * sizeof(Item), cudaMemcpyDeviceToHost));
    return items;
  }

 private:
  Item* data_ = nullptr;
  std::size_t size_;
};

template <class Item>
std::vector<Item> random_items(std::size_t count, u64 kept_bits = ~0ULL) {
  std::mt19937_64 random(count);
  std::vector<Item> items(count);
  for (Item& item : items) item = static_cast<Item>(random() & kept_bits);
  return items;
}

/// With FORMS_DUMP set, the bytes behind each hash go to that file, so that two runs can be compared word by word.
inline void dump(const std::string& name, const void* data, std::size_t bytes) {
  static FILE* const file =
      std::getenv("FORMS_DUMP") == nullptr ? nullptr : std::fopen(std::getenv("FORMS_DUMP"), "wb");
  if (file == nullptr) return;
  std::fprintf(file, "%zu %s\n", bytes, name.c_str());
  std::fwrite(data, 1, bytes, file);
}

/// A result that must be the same bit for bit: `name | hash`.
inline void report(const std::string& name, const void* data, std::size_t bytes) {
  u64 hash = 0xcbf29ce484222325;
  for (std::size_t n = 0; n < bytes; ++n) hash = (hash ^ static_cast<const u8*>(data)[n]) * 0x100000001b3;
  std::printf("%s | %016llx\n", name.c_str(), hash);
  dump(name, data, bytes);
}

template <class Item>
void report(const std::string& name, const std::vector<Item>& items) {
  report(name, items.data(), items.size() * sizeof(Item));
}

/// A result that may differ by `absolute` plus `relative` times its size: `name ~ absolute relative values...`.
inline void report_near(const std::string& name, double absolute, double relative, const std::vector<double>& values) {
  std::printf("%s ~ %g %g", name.c_str(), absolute, relative);
  for (const double value : values) std::printf(" %.9g", value);
  std::printf("\n");
}
