#include "tracer/cuda/self_test.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <chrono>
#include <mutex>
#include <thread>
#include <vector>

#include "instrument/cuda/kernel_copy.hpp"
#include "tracer/record/kernel_recorder.hpp"
#include "tracer/record/logging_code.hpp"

namespace warpstack::tracer {
namespace {

constexpr const char* trial_name = "warpstack_trial";
constexpr trace::Dim3 trial_grid{6, 4, 1};
constexpr trace::Dim3 trial_block{48, 2, 1};
constexpr std::size_t trial_threads = std::size_t{6} * 4 * 48 * 2;

/// Probes interrupt it while results of each kind of latency are under way, while lanes have diverged, and while the
/// registers and predicates that they borrow are in use. Each thread ends by storing a digest of all that.
constexpr const char* trial_ptx = R"(
.version 7.0
.target sm_80
.address_size 64
.visible .entry warpstack_trial(.param .u64 words) {
  .shared .align 4 .b32 tile[96];
  .reg .pred odd, again;
  .reg .b32 lane, thread, size, sum, other, round, halves, slot, base;
  .reg .f32 product<4>;
  .reg .f64 wide;
  .reg .b64 word;

  mov.u32 thread, %ctaid.y;  mov.u32 size, %nctaid.x;  mov.u32 other, %ctaid.x;
  mad.lo.u32 thread, thread, size, other;
  mov.u32 lane, %tid.y;  mov.u32 size, %ntid.x;  mov.u32 other, %tid.x;
  mad.lo.u32 lane, lane, size, other;
  mad.lo.u32 thread, thread, 96, lane;
  ld.param.u64 word, [words];
  cvta.to.global.u64 word, word;
  mad.wide.u32 word, thread, 4, word;
  and.b32 other, lane, 1;
  setp.ne.u32 odd, other, 0;
  mov.u32 base, tile;
  mad.lo.u32 slot, lane, 4, base;

  mov.u32 sum, thread;
  rem.u32 round, lane, 7;
diverged:
  ld.volatile.global.u32 other, [word];
  mad.lo.u32 sum, sum, 747796405, other;
  @odd st.volatile.shared.u32 [slot], sum;
  cvt.rn.f64.u32 wide, sum;
  fma.rn.f64 wide, wide, 0d3FD8000000000000, 0d4000000000000000;
  cvt.rzi.u32.f64 other, wide;
  xor.b32 sum, sum, other;
  setp.ne.u32 again, round, 0;
  sub.u32 round, round, 1;
  @again bra diverged;

  bar.sync 0;
  and.b32 halves, sum, 0x3f003f00;
  cvt.rn.f32.u32 product0, lane;
  mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {product0, product1, product2, product3}, {halves, halves},
      {halves}, {product0, product0, product0, product0};
  st.volatile.shared.u32 [slot], sum;
  bar.sync 0;
  mad.lo.s32 slot, lane, -4, base;
  ld.volatile.shared.u32 other, [slot + 380];
  shfl.sync.bfly.b32 other, other, 5, 31, -1;
  add.f32 product0, product0, product1;
  fma.rn.f32 product0, product2, product3, product0;
  mov.b32 halves, product0;
  mad.lo.u32 sum, sum, other, halves;
  @odd not.b32 sum, sum;
  st.global.u32 [word], sum;
  ret;
}
)";

/// Its few bytes go with the context, like its modules, since freeing them would wait for all the program's streams.
class Trial {
 public:
  Trial(const instrument::Driver& driver, CUstream stream) : driver_(driver), stream_(stream) {
    driver.check(driver.cuMemAlloc(&words_, bytes), "allocate memory");
  }

  std::vector<std::uint32_t> results_of(CUfunction function) {
    driver_.check(driver_.cuMemsetD8Async(words_, 0x5b, bytes, stream_), "fill memory");
    const CUlaunchConfig config{
        trial_grid.x, trial_grid.y, trial_grid.z, trial_block.x, trial_block.y, trial_block.z, 0, stream_};
    std::size_t size = sizeof words_;
    std::array<void*, 5> extra{CU_LAUNCH_PARAM_BUFFER_POINTER, &words_, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                               CU_LAUNCH_PARAM_END};
    driver_.check(driver_.cuLaunchKernelEx(&config, function, nullptr, extra.data()), "launch it");
    await_end();
    std::vector<std::uint32_t> results(trial_threads);
    driver_.check(driver_.cuMemcpyDtoHAsync(results.data(), words_, bytes, stream_), "read its results");
    driver_.check(driver_.cuStreamSynchronize(stream_), "read its results");
    return results;
  }

  /// Each thread's, in order.
  [[nodiscard]] std::vector<Address> addresses() const {
    std::vector<Address> all(trial_threads);
    for (std::size_t n = 0; n < all.size(); ++n) all[n] = words_ + n * sizeof(std::uint32_t);
    return all;
  }

 private:
  static constexpr std::size_t bytes = trial_threads * sizeof(std::uint32_t);

  void await_end() const {
    using namespace std::chrono_literals;
    // The program's other streams may keep the GPU busy for a while.
    const auto deadline = std::chrono::steady_clock::now() + 60s;
    while (driver_.cuStreamQuery(stream_) == CUDA_ERROR_NOT_READY) {
      if (std::chrono::steady_clock::now() >= deadline) throw Failure("it has not ended in a minute");
      std::this_thread::sleep_for(100us);
    }
    driver_.check(driver_.cuStreamSynchronize(stream_), "finish it");
  }

  const instrument::Driver& driver_;
  CUstream stream_;
  CUdeviceptr words_ = 0;
};

void run_with_probes(Trial& trial, CUfunction copy, const Plan& plan, LogRings& log,
                     const std::vector<std::uint32_t>& expected) {
  trace::TraceWriter nowhere([](std::string_view /*bytes*/) {});
  trace::Kernel kernel{.grid = trial_grid, .block = trial_block};
  KernelRecorder recorder(plan, kernel, nowhere, std::bind_front(&LogRings::grant, &log));
  std::mutex mutex;
  std::vector<Address> stored;
  const auto take = [&](const Record& record) {
    recorder.take(record);
    const Site& site = record.site();
    if (!site.address || !plan.code.instructions[site.position].opcode.is(isa::Op::STG)) return;
    std::array<Address, trace::warp_size> lanes{};
    record.read_addresses(*site.address, record.active(), lanes.data());
    const std::lock_guard lock(mutex);
    stored.insert(stored.end(), lanes.begin(), lanes.begin() + std::popcount(record.active()));
  };
  LogReader reader(log, plan, trial_grid.volume(), take, [&] { recorder.serve_queue(); });
  const std::vector<std::uint32_t> results = trial.results_of(copy);
  reader.finish();
  if (results != expected) throw Failure("probes change its results");
  recorder.finish();
  std::ranges::sort(stored);
  if (stored != trial.addresses()) throw Failure("the log has other addresses than it used");
}

}  // namespace

void test_probes(const instrument::Driver& driver, instrument::Modules& modules, LogRings& log, CUstream stream) {
  CUmodule module = nullptr;
  driver.check(driver.cuModuleLoadData(&module, trial_ptx), "compile it");
  CUfunction original = nullptr;
  driver.check(driver.cuModuleGetFunction(&original, module, trial_name), "compile it");
  isa::Cubin cubin(*modules.image_of(original, trial_name));
  const Plan plan(isa::read_kernel(cubin, trial_name, isa::Disassembler()));
  add_logging(cubin, plan, log.place());
  instrument::KernelCopy copy(driver, original, std::move(cubin), trial_name);

  Trial trial(driver, stream);
  run_with_probes(trial, copy.prepare({.function = original, .stream = stream}), plan, log, trial.results_of(original));
}

}  // namespace warpstack::tracer
