// Usage: micro CASE [KEY=VALUE]...
// Microbenchmarks and faults for scripts/check_live.py. Each prints lines of JSON. `mode`, `scale` and `profile` choose
// the flash, keys with a dot change its parameters, and the cases name the others.

#include <cudaProfiler.h>
#include <cuda_runtime.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>
#include <warpstack/live.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <fstream>
#include <functional>
#include <map>
#include <numeric>
#include <random>
#include <sstream>
#include <string>
#include <vector>

#include "../../instrument/programs/hopper_kernels.cuh"

using Word = unsigned long long;

#define CUDA(call)                                            \
  if (const cudaError_t error = (call); error != cudaSuccess) \
  std::fprintf(stderr, "line %d: %s\n", __LINE__, cudaGetErrorString(error)), std::exit(1)
#define LIVE(call) \
  if ((call) != WARPSTACK_LIVE_OK) std::fprintf(stderr, "line %d: %s\n", __LINE__, warpstack_live_error()), std::exit(1)

__host__ __device__ inline Word scrambled(Word n) {
  n = (n + 1) * 0x9e3779b97f4a7c15;
  return (n ^ n >> 31) * 0xd6e8feb86659fd93;
}

__device__ inline Word thread_number() { return Word{blockIdx.x} * blockDim.x + threadIdx.x; }
__device__ inline Word all_threads() { return Word{gridDim.x} * blockDim.x; }

__device__ inline void add_up(Word* total, Word sum) {
  for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_down_sync(~0U, sum, distance);
  if (threadIdx.x % 32 == 0) atomicAdd(total, sum);
}

extern "C" __global__ void fill(Word* data, Word words, Word first) {
  for (Word n = thread_number(); n < words; n += all_threads()) data[n] = scrambled(first + n);
}

extern "C" __global__ void sequential(const ulonglong2* data, Word words, Word* total) {
  Word sum = 0;
#pragma unroll 4
  for (Word n = thread_number(); n < words / 2; n += all_threads()) sum += data[n].x + data[n].y;
  add_up(total, sum);
}

/// As `sequential`, with eight loads of each thread on their way at once. `words` is a multiple of 2048.
extern "C" __global__ void __launch_bounds__(128, 4) streaming(const ulonglong2* data, Word words, Word* total) {
  constexpr int depth = 8, threads = 128;
  Word sum = 0;
  for (Word first = Word{blockIdx.x} * depth * threads; first < words / 2; first += all_threads() * depth) {
    ulonglong2 pairs[depth];
    for (int n = 0; n < depth; ++n) pairs[n] = __ldg(data + first + n * threads + threadIdx.x);
    for (const ulonglong2& pair : pairs) sum += pair.x + pair.y;
  }
  // With one atomic operation for each warp, those would set the pace.
  __shared__ Word of_cta;
  if (threadIdx.x == 0) of_cta = 0;
  __syncthreads();
  add_up(&of_cta, sum);
  __syncthreads();
  if (threadIdx.x == 0 && of_cta != 0) atomicAdd(total, of_cta);
}

extern "C" __global__ void strided(const Word* data, Word words, Word* total) {
  constexpr Word stride = 2048 + 8;
  Word sum = 0;
  for (Word n = thread_number() * stride; n < words; n += all_threads() * stride) sum += data[n];
  add_up(total, sum);
}

extern "C" __global__ void gather(const Word* data, Word words, Word* total) {
  add_up(total, data[(scrambled(thread_number()) >> 20) & (words - 1)]);
}

/// Each load's address depends on the one before, and lies in a new page. `total[1]` gets the time of the steps.
extern "C" __global__ void dependent(const Word* data, Word words, Word* total, int steps) {
  constexpr int warm_up = 8;
  if (thread_number() != 0) return;
  Word at = 0, sum = 0, start = 0, end = 0;
#pragma unroll 1
  for (int step = -warm_up; step < steps; ++step) {
    if (step == 0) asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start) : "l"(at));
    const Word value = data[at];
    sum += value;
    at = (at + 3 * 4096 + value % 2) & (words - 1);
  }
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(end) : "l"(at));
  total[0] = sum;
  total[1] = end - start;
}

constexpr int stage_words = 2048;

/// One warp reads 16 KiB at a time, with `depth` copies on their way: by TMA or by `cp.async`.
template <int depth, bool in_bulk>
__global__ void pipelined(const Word* data, Word* total, int steps) {
  __shared__ alignas(128) Word stages[depth][64];
  __shared__ uint64_t full[depth];
  if (threadIdx.x < depth) create_barrier(full[threadIdx.x], 1);
  __syncwarp();
  Word sum = 0, start = 0, end = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
#pragma unroll 1
  for (int step = 1 - depth; step < steps; ++step) {
    const int next = step + depth - 1;
    const Word* from = data + next * stage_words;
    if (in_bulk && threadIdx.x == 0 && next < steps) {
      expect_bytes(full[next % depth], sizeof stages[0]);
      asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], 512, [%2];" ::"r"(
                       shared_address(stages[next % depth])),
                   "l"(from), "r"(shared_address(&full[next % depth]))
                   : "memory");
    } else if (!in_bulk && next < steps) {
      asm volatile(
          "cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared_address(stages[next % depth] + 2 * threadIdx.x)),
          "l"(from + 2 * threadIdx.x));
    }
    __syncwarp();
    if (!in_bulk) asm volatile("cp.async.commit_group; cp.async.wait_group %0;" ::"n"(depth - 1) : "memory");
    if (step < 0) continue;
    if (in_bulk) wait_for(full[step % depth], step / depth % 2);
    sum += stages[step % depth][2 * threadIdx.x];
    __syncwarp();
  }
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(end));
  add_up(total, sum);
  total[1] = end - start;
}

extern "C" __global__ void idle(unsigned nanoseconds) { __nanosleep(nanoseconds); }

extern "C" __global__ void increment(Word* data, Word words) {
  for (Word n = thread_number(); n < words; n += all_threads()) ++data[n];
}

/// The word of a file that the nth random access goes to. No two are in the same 64 KiB.
__host__ __device__ inline Word random_word(Word n, Word words) {
  constexpr Word page_words = 8192, prime = 2'654'435'761;
  return n * prime % (words / page_words) * page_words + scrambled(n) % page_words;
}

/// Adds to `count` words all over a file that it finds through a pointer, and then reads them back.
extern "C" __global__ void scatter(Word* const* pointer, Word words, Word count, Word* total) {
  Word* const data = *pointer;
  Word sum = 0;
  for (Word n = thread_number(); n < count; n += all_threads()) data[random_word(n, words)] += scrambled(n);
  for (Word n = thread_number(); n < count; n += all_threads()) sum += (n + 1) * __ldcv(data + random_word(n, words));
  add_up(total, sum);
}

/// All threads contend for a few words, of which many share a frame.
extern "C" __global__ void contend(Word* data, Word words, Word* total) {
  for (Word n = 0; n < 4; ++n) atomicAdd(data + scrambled(thread_number() * 4 + n) % 32 * (words / 32), n);
  add_up(total, 1);
}

extern "C" __global__ void through_pointer(Word* const* pointer, Word* total) {
  add_up(total, (*pointer)[threadIdx.x]);
}

extern "C" __global__ void through_texture(cudaTextureObject_t texture, Word* total) {
  add_up(total, tex1Dfetch<unsigned>(texture, threadIdx.x));
}

namespace {

constexpr Word mib = 1 << 20;
/// Of the patterns in which one thread or warp goes from page to page.
constexpr int steps = 64;
std::map<std::string, std::string> given;
Word* total = nullptr;

std::string text(const std::string& key, const std::string& otherwise) {
  return given.count(key) ? given[key] : otherwise;
}
double number(const std::string& key, double otherwise) { return given.count(key) ? std::stod(given[key]) : otherwise; }

void start(const std::string& more = "", double timeout = 2) {
  std::string overrides;
  for (const auto& [key, value] : given)
    overrides += key.find('.') == std::string::npos ? "" : key + "=" + value + "\n";
  overrides += more;
  const std::string profile = text("profile", "nominal"), mode = text("mode", "fast");
  const warpstack_live_options options{profile.c_str(),
                                       overrides.c_str(),
                                       mode.c_str(),
                                       number("scale", 0),
                                       static_cast<uint64_t>(timeout * 1e9),
                                       0,
                                       number("allow", 0) != 0};
  LIVE(warpstack_live_start(&options));
}

/// Prints one line with some members and the report.
void print(const std::string& members) {
  const char* json = nullptr;
  LIVE(warpstack_live_get_report(&json));
  std::string report = json;
  std::replace(report.begin(), report.end(), '\n', ' ');
  std::printf("{%s, \"report\": %s}\n", members.c_str(), report.c_str());
  std::fflush(stdout);
}

std::string member(const char* key, double value) {
  return "\"" + std::string(key) + "\": " + std::to_string(value) + ", ";
}
std::string named(const std::string& name) { return "\"name\": \"" + name + "\""; }

struct Outcome {
  Word checksum = 0;
  Word inner_ns = 0;
  float milliseconds = 0;
};

Outcome measure(const std::function<void()>& launch) {
  cudaEvent_t before, after;
  CUDA(cudaEventCreate(&before));
  CUDA(cudaEventCreate(&after));
  CUDA(cudaMemset(total, 0, 2 * sizeof(Word)));
  // The host gets ahead meanwhile, so that the events time only the GPU.
  idle<<<1, 1>>>(500'000);
  CUDA(cudaEventRecord(before));
  launch();
  CUDA(cudaGetLastError());
  CUDA(cudaEventRecord(after));
  Outcome outcome;
  CUDA(cudaMemcpy(&outcome, total, 2 * sizeof(Word), cudaMemcpyDeviceToHost));
  CUDA(cudaEventElapsedTime(&outcome.milliseconds, before, after));
  return outcome;
}

Word* new_data(Word words) {
  Word* data = nullptr;
  CUDA(cudaMalloc(&data, words * sizeof(Word)));
  fill<<<1024, 256>>>(data, words, 0);
  return data;
}

CUtensorMap tiles_of(Word* data, Word side, Word stride = 0) {
  CUtensorMap map;
  const cuuint64_t sizes[] = {side, side}, strides[] = {stride == 0 ? 2 * side : stride};
  const cuuint32_t box[] = {tile_side, tile_side}, ones[] = {1, 1};
  cuTensorMapEncodeTiled(&map, CU_TENSOR_MAP_DATA_TYPE_BFLOAT16, 2, data, sizes, strides, box, ones,
                         CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B, CU_TENSOR_MAP_L2_PROMOTION_NONE,
                         CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  return map;
}

using Pattern = std::function<void(Word* data, Word words)>;

std::map<std::string, Pattern> all_patterns() {
  constexpr int side = 2048;
  Word* const out = new_data(side * side / 2);
  return {{"sequential", [](Word* data, Word words) { sequential<<<1056, 256>>>((ulonglong2*)data, words, total); }},
          {"streaming", [](Word* data, Word words) { streaming<<<16384, 128>>>((ulonglong2*)data, words, total); }},
          {"strided", [](Word* data, Word words) { strided<<<32, 128>>>(data, words, total); }},
          {"random", [](Word* data, Word words) { gather<<<128, 128>>>(data, words, total); }},
          {"dependent", [](Word* data, Word words) { dependent<<<1, 1>>>(data, words, total, steps); }},
          // A cooperative launch that fills the GPU leaves probes no registers of their own.
          {"dependent_crowded",
           [](Word* data, Word words) {
             int sms = 0, count = steps;
             CUDA(cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, 0));
             void* arguments[] = {&data, &words, &total, &count};
             CUDA(cudaLaunchCooperativeKernel(dependent, 2 * sms, 1024, arguments));
           }},
          {"async_1", [](Word* data, Word) { pipelined<1, false><<<1, 32>>>(data, total, steps); }},
          {"async_4", [](Word* data, Word) { pipelined<4, false><<<1, 32>>>(data, total, steps); }},
          {"bulk_1", [](Word* data, Word) { pipelined<1, true><<<1, 32>>>(data, total, steps); }},
          {"bulk_4", [](Word* data, Word) { pipelined<4, true><<<1, 32>>>(data, total, steps); }},
          {"gemm",
           [out](Word* data, Word) {
             pipelined_gemm<<<dim3(side / tile_side, 2), 160>>>(tiles_of(out + side * side / 4, side),
                                                                tiles_of(data, side), (float*)out, side);
             sequential<<<32, 256>>>((ulonglong2*)out, tile_side * side, total);
           }},
          {"atomic",
           [](Word* data, Word words) {
             contend<<<16, 128>>>(data, words, total);
             sequential<<<64, 256>>>((ulonglong2*)data, words, total);
           }},
          {"multicast", [out](Word* data, Word) {
             multicast_tile<<<dim3(4, 2), 32>>>(tiles_of(data, side), tiles_of(out, side));
             sequential<<<32, 256>>>((ulonglong2*)out, tile_side * side / 2, total);
           }}};
}

/// What two events measure with nothing between them.
float milliseconds_of_nothing() {
  static const float least = std::min(measure([] {}).milliseconds, measure([] {}).milliseconds);
  return least;
}

/// Runs a pattern once to have it rewritten, and measures it on memory that it has not seen.
void compare(const std::string& name, const Pattern& pattern, Word* data, Word words,
             const std::string& overrides = "") {
  measure([&] { pattern(data + words, words); });
  const auto nanoseconds = [nothing = milliseconds_of_nothing()](const Outcome& of) {
    return (of.milliseconds - nothing) * 1e6;
  };
  const Outcome native = measure([&] { pattern(data, words); });
  start(overrides, number("timeout", 2));
  LIVE(warpstack_live_register(data, 2 * words * sizeof(Word), 0));
  if (number("warm", 1) != 0) measure([&] { pattern(data + words, words); });
  warpstack_live_statistics before;
  LIVE(warpstack_live_get_statistics(&before));
  const Outcome live = measure([&] { pattern(data, words); });
  warpstack_live_statistics after;
  LIVE(warpstack_live_get_statistics(&after));
  print(member("same", native.checksum == live.checksum && native.checksum != 0) +
        member("native_ns", nanoseconds(native)) + member("live_ns", nanoseconds(live)) +
        member("native_inner_ns", native.inner_ns) + member("inner_ns", live.inner_ns) + member("steps", steps) +
        member("page_reads", after.page_reads - before.page_reads) + named(name));
  LIVE(warpstack_live_stop());
}

std::vector<std::string> split(const std::string& list) {
  std::vector<std::string> items;
  std::istringstream stream(list);
  for (std::string item; std::getline(stream, item, ',');) items.push_back(item);
  return items;
}

/// `only`: names with commas. `mib`: the size. `reads`: values of timing.read to try. `warm=0`: the first run is the
/// one.
void patterns() {
  const Word words = number("mib", 256) * mib / sizeof(Word);
  Word* const data = new_data(2 * words);
  const auto all = all_patterns();
  for (const std::string& name : split(text("only", "dependent"))) {
    if (!given.count("reads")) compare(name, all.at(name), data, words);
    for (const std::string& read : split(text("reads", "")))
      compare(name, all.at(name), data, words, "timing.read=" + read);
  }
}

/// For `warpstack trace` and `warpstack live --place`: one pattern, with no use of the interface.
void plain() {
  const Word words = number("mib", 256) * mib / sizeof(Word);
  Word* const data = new_data(2 * words);
  const Pattern pattern = all_patterns().at(text("only", "sequential"));
  measure([&] { pattern(data + words, words); });
  const Outcome outcome = measure([&] {
    cuProfilerStart();
    pattern(data, words);
    cuProfilerStop();
  });
  std::printf("{%s\"checksum\": %llu}\n", member("ns", outcome.milliseconds * 1e6).c_str(), outcome.checksum);
}

std::string new_file(Word bytes) {
  const std::string path = text("file", "capacity.bin");
  const int file = open(path.c_str(), O_RDWR | O_CREAT | O_TRUNC, 0600);
  if (file < 0 || ftruncate(file, bytes) != 0) std::perror(path.c_str()), std::exit(1);
  close(file);
  return path;
}

Word word_in_file(const std::string& path, Word index) {
  Word word = 0;
  const int file = open(path.c_str(), O_RDONLY);
  if (pread(file, &word, sizeof word, index * sizeof word) != sizeof word) word = 0;
  close(file);
  return word;
}

/// Writes `data_mib` in pieces spread over a sparse file of `file_mib`, and reads them all back.
void capacity() {
  const Word file_bytes = number("file_mib", 1024) * mib, cache_bytes = number("cache_mib", 64) * mib;
  const Word piece = cache_bytes / 4, pieces = number("data_mib", 256) * mib / piece;
  const Word words = piece / sizeof(Word), spacing = file_bytes / piece / pieces * words;
  const std::string path = new_file(file_bytes);
  start("front_end.cache=" + std::to_string(cache_bytes / mib));
  Word* data = nullptr;
  LIVE(warpstack_live_map_file(path.c_str(), 0, file_bytes, 0, (void**)&data));
  for (Word n = 0; n < pieces; ++n) {
    LIVE(warpstack_live_stage(data + n * spacing, piece));
    fill<<<1024, 256>>>(data + n * spacing, words, n * words);
  }
  const Outcome outcome = measure([&] {
    for (Word n = 0; n < pieces; ++n) {
      LIVE(warpstack_live_stage(data + n * spacing, piece));
      sequential<<<1056, 256>>>((ulonglong2*)(data + n * spacing), words, total);
    }
  });
  LIVE(warpstack_live_flush());
  Word expected = 0;
  for (Word n = 0; n < pieces * words; ++n) expected += scrambled(n);
  const bool is_in_file = word_in_file(path, (pieces - 1) * spacing + 5) == scrambled((pieces - 1) * words + 5);
  print(member("same", outcome.checksum == expected && is_in_file) + member("data_bytes", pieces * piece) +
        named("capacity"));
  LIVE(warpstack_live_stop());
  unlink(path.c_str());
}

/// A new file that has the bytes of `data`, so many times over.
std::string file_with(const Word* data, Word words, Word times = 1) {
  std::vector<Word> content(words);
  CUDA(cudaMemcpy(content.data(), data, words * sizeof(Word), cudaMemcpyDeviceToHost));
  const std::string path = new_file(0);
  std::ofstream file(path, std::ios::binary);
  while (times-- > 0) file.write(reinterpret_cast<const char*>(content.data()), words * sizeof(Word));
  return path;
}

Word* map_with_cache(const std::string& path, Word bytes, Word cache_mib) {
  start("front_end.cache=" + std::to_string(cache_mib), 10);
  Word* data = nullptr;
  LIVE(warpstack_live_map_file(path.c_str(), 0, bytes, 0, (void**)&data));
  return data;
}

/// The patterns of `only` on a file of `mib`, through a cache of `cache_mib`.
void paged_patterns() {
  const Word words = number("mib", 32) * mib / sizeof(Word);
  Word* const data = new_data(words);
  const auto all = all_patterns();
  for (const std::string& name : split(text("only", "gemm"))) {
    const std::string path = file_with(data, words);
    const Outcome native = measure([&] { all.at(name)(data, words); });
    Word* const mapped = map_with_cache(path, words * sizeof(Word), number("cache_mib", 2));
    const Outcome paged = measure([&] { all.at(name)(mapped, words); });
    print(member("same", native.checksum == paged.checksum && native.checksum != 0) + named(name));
    LIVE(warpstack_live_stop());
    unlink(path.c_str());
  }
}

/// One kernel changes `pages` words of a sparse file of `file_mib` at random, and reads them back.
void paged_random() {
  const Word bytes = number("file_mib", 1024) * mib, words = bytes / sizeof(Word), count = number("pages", 4096);
  const std::string path = new_file(bytes);
  const int file = open(path.c_str(), O_RDWR);
  // Some start with a value from the host.
  const auto first_value = [](Word n) { return n % 16 == 0 ? ~n : 0; };
  for (Word n = 0; n < count; n += 16) {
    const Word value = first_value(n);
    if (pwrite(file, &value, sizeof value, random_word(n, words) * sizeof value) < 0)
      std::perror("write"), std::exit(1);
  }
  Word* const data = map_with_cache(path, bytes, number("cache_mib", 64));
  Word** pointer = nullptr;
  CUDA(cudaMalloc(&pointer, sizeof data));
  CUDA(cudaMemcpy(pointer, &data, sizeof data, cudaMemcpyHostToDevice));
  const Outcome outcome = measure([&] { scatter<<<128, 128>>>(pointer, words, count, total); });
  LIVE(warpstack_live_flush());
  Word expected = 0, in_file = 0;
  for (Word n = 0; n < count; ++n) {
    expected += (n + 1) * (first_value(n) + scrambled(n));
    in_file += (n + 1) * word_in_file(path, random_word(n, words));
  }
  print(member("same", outcome.checksum == expected && in_file == expected) + named("random"));
  LIVE(warpstack_live_stop());
  unlink(path.c_str());
}

/// One kernel reads a file of `file_mib` that the host has just written.
void paged_sequential() {
  constexpr Word piece_words = 64 * mib / sizeof(Word);
  const Word pieces = number("file_mib", 1024) / 64, words = pieces * piece_words;
  Word* const piece = new_data(piece_words);
  const Outcome native = measure([&] { sequential<<<1056, 256>>>((ulonglong2*)piece, piece_words, total); });
  const std::string path = file_with(piece, piece_words, pieces);
  Word* const data = map_with_cache(path, words * sizeof(Word), number("cache_mib", 64));
  const Outcome paged = measure([&] { sequential<<<1056, 256>>>((ulonglong2*)data, words, total); });
  print(member("same", paged.checksum == pieces * native.checksum) + named("sequential"));
  unlink(path.c_str());
}

/// Sets a file's words to 1 and flushes. Then the `fault` meets a kernel that pages, which ends the context.
void paged_fault() {
  constexpr Word bytes = 256 * mib, words = bytes / sizeof(Word);
  const std::string path = new_file(bytes), fault = text("fault", "");
  Word* const data = map_with_cache(path, bytes, 2);
  increment<<<256, 256>>>(data, words);
  LIVE(warpstack_live_flush());
  const rlimit full{bytes / 2, RLIM_INFINITY};
  std::signal(SIGXFSZ, SIG_IGN);
  if (fault == "full-disk") setrlimit(RLIMIT_FSIZE, &full);
  if (fault == "truncated" && truncate(path.c_str(), bytes / 2) != 0) std::exit(1);
  if (fault == "small-cache") {
    // Every other row of a tile needs the same frame.
    multicast_tile<<<dim3(4, 2), 32>>>(tiles_of(data, 256, mib), tiles_of(new_data(mib), 128));
  } else {
    increment<<<256, 256>>>(data, words);
  }
  CUDA(cudaGetLastError());
  if (fault == "killed") usleep(5'000), std::raise(SIGKILL);
  const bool has_failed = cudaDeviceSynchronize() != cudaSuccess && warpstack_live_flush() != WARPSTACK_LIVE_OK;
  std::printf("{%s\"message\": \"%s\"}\n", member("failed", has_failed).c_str(), warpstack_live_error());
}

/// Reads of a range by a copy, and writes by a fill.
void copies() {
  constexpr Word bytes = 256 * mib;
  Word *const data = new_data(2 * bytes / sizeof(Word)), *const other = new_data(bytes / sizeof(Word));
  start();
  LIVE(warpstack_live_register(data, 2 * bytes, 0));
  CUDA(cudaMemcpy(other, data + bytes / sizeof(Word), 8, cudaMemcpyDeviceToDevice));
  LIVE(warpstack_live_reset_statistics());
  const Outcome copy = measure([&] { cudaMemcpyAsync(other, data, bytes, cudaMemcpyDeviceToDevice); });
  print(member("bytes", bytes) + member("live_ns", copy.milliseconds * 1e6) + named("copy"));
  LIVE(warpstack_live_reset_statistics());
  CUDA(cudaMemset(data, 1, bytes));
  LIVE(warpstack_live_flush());
  print(member("bytes", bytes) + named("fill"));
}

/// Says whether a call failed, and why.
void expect_failure(const char* name, warpstack_live_status status, bool also = true) {
  std::string message = status == WARPSTACK_LIVE_OK ? "" : warpstack_live_error();
  print(member("holds", status != WARPSTACK_LIVE_OK && also) + "\"message\": \"" + message + "\", " + named(name));
}

void file_faults() {
  constexpr Word bytes = 8 * mib, words = bytes / sizeof(Word);
  const std::string path = new_file(bytes);
  start("front_end.cache=8");
  Word* data = nullptr;
  LIVE(warpstack_live_map_file(path.c_str(), 0, bytes, 0, (void**)&data));
  increment<<<64, 256>>>(data, words);
  LIVE(warpstack_live_flush());

  // A limit on the size of files stands in for a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
  rlimit limit{4 * mib, RLIM_INFINITY};
  increment<<<64, 256>>>(data, words);
  setrlimit(RLIMIT_FSIZE, &limit);
  const warpstack_live_status status = warpstack_live_flush();
  increment<<<64, 256>>>(data, words);
  const bool is_refused = cudaGetLastError() != cudaSuccess, kept = word_in_file(path, words - 1) == 1;
  limit.rlim_cur = RLIM_INFINITY;
  setrlimit(RLIMIT_FSIZE, &limit);
  expect_failure("disk full", status,
                 is_refused && kept && warpstack_live_flush() == 0 && word_in_file(path, words - 1) == 2);

  for (int n = 0; n < 20; ++n) increment<<<1, 64>>>(data, words);
  LIVE(warpstack_live_unregister(data));
  expect_failure("unregister during a launch, and again", warpstack_live_unregister(data),
                 word_in_file(path, words - 1) == 22);

  LIVE(warpstack_live_map_file(path.c_str(), 0, bytes, WARPSTACK_LIVE_READ_ONLY, (void**)&data));
  expect_failure("file truncated",
                 truncate(path.c_str(), mib) == 0 ? warpstack_live_stage(data, bytes) : WARPSTACK_LIVE_OK);
  unlink(path.c_str());
}

void range_faults() {
  constexpr Word words = mib;
  Word* const data = new_data(words);
  Word** pointer = nullptr;
  CUDA(cudaMalloc(&pointer, sizeof data));
  CUDA(cudaMemcpy(pointer, &data, sizeof data, cudaMemcpyHostToDevice));
  cudaTextureObject_t texture = 0;
  const cudaResourceDesc resource{cudaResourceTypeLinear, {.linear = {data, cudaCreateChannelDesc<unsigned>(), 4096}}};
  const cudaTextureDesc sampling{};
  CUDA(cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));

  start();
  LIVE(warpstack_live_register(data, words * sizeof(Word), WARPSTACK_LIVE_READ_ONLY));
  expect_failure("overlapping ranges", warpstack_live_register(data + 100, 8, 0));
  measure([&] { through_pointer<<<1, 32>>>(pointer, total); });
  warpstack_live_statistics statistics;
  LIVE(warpstack_live_get_statistics(&statistics));
  print(member("holds", statistics.page_reads == 1) + "\"message\": \"one page was read\", " +
        named("pointer in device memory"));
  through_texture<<<1, 32>>>(texture, total);
  print(member("holds", cudaGetLastError() != cudaSuccess) + "\"message\": \"refused\", " + named("texture"));
  increment<<<4, 64>>>(data, 1024);
  expect_failure("write to a read-only range", warpstack_live_flush());
}

/// Stops the whole process, and with it the service, until someone continues it.
void service_fault() {
  constexpr Word words = 64 * mib;
  Word* const data = new_data(words);
  given["mode"] = "reference";
  start("timing.read=1000000", 1);
  LIVE(warpstack_live_register(data, words * sizeof(Word), 0));
  measure([&] { dependent<<<1, 1>>>(data, words, total, 1); });
  dependent<<<1, 1>>>(data, words, total, 4000);
  usleep(100'000);
  std::raise(SIGSTOP);
  expect_failure("service stopped", warpstack_live_flush());
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, void (*)()> cases{{"patterns", patterns},
                                                {"plain", plain},
                                                {"capacity", capacity},
                                                {"file-faults", file_faults},
                                                {"range-faults", range_faults},
                                                {"service-fault", service_fault},
                                                {"paged-patterns", paged_patterns},
                                                {"paged-random", paged_random},
                                                {"paged-sequential", paged_sequential},
                                                {"paged-fault", paged_fault},
                                                {"copies", copies}};
  if (argc < 2 || !cases.count(argv[1])) return 2;
  for (const std::string word : std::vector(argv + 2, argv + argc))
    given[word.substr(0, word.find('='))] = word.substr(word.find('=') + 1);
  CUDA(cudaMalloc(&total, 2 * sizeof(Word)));
  cases.at(argv[1])();
}
