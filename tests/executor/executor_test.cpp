#include <gmock/gmock.h>

#include <numeric>
#include <random>
#include <thread>

#include "emulator/host_executor.hpp"
#include "executor/context.hpp"
#include "executor/fault.hpp"
#include "isa/disassembler.hpp"
#include "steps.hpp"
#include "support/temp_dir.hpp"
#include "trace/launches.hpp"

namespace warpstack::test {
namespace {

using executor::FaultKind;
using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;

class Executor : public testing::Test {
 protected:
  void SetUp() override {
    if (!std::filesystem::exists(WARPSTACK_EXECUTOR_KERNELS)) GTEST_SKIP() << "needs nvcc";
    try {
      isa::Disassembler::find_program();
    } catch (const Failure&) {
      GTEST_SKIP() << "needs nvdisasm";
    }
    module = &context.gpu().load(isa::Cubin(read_file(WARPSTACK_EXECUTOR_KERNELS)));
  }

  template <class Item>
  Address adopt(std::vector<Item>& items) {
    return context.adopt(reinterpret_cast<std::byte*>(items.data()), items.size() * sizeof(Item));
  }

  void launch(const char* name, std::uint32_t ctas, std::uint32_t threads, const auto&... arguments) {
    context.launch({.function = module->find_function(name),
                    .grid = {ctas},
                    .block = {threads},
                    .cooperative = cooperative,
                    .parameters = parameters_of(arguments...)},
                   {}, {});
  }

  /// Of a launch of two CTAs of 64 threads.
  std::string fault_of(FaultKind kind, const char* name, const auto&... arguments) {
    try {
      launch(name, 2, 64, arguments...);
    } catch (const executor::KernelFault& fault) {
      EXPECT_EQ(fault.kind(), kind);
      return fault.what();
    }
    return "no fault";
  }

  trace::Trace traced(const std::function<void()>& launches) {
    const std::filesystem::path path = folder / fmt::format("{}.wst", ++traces);
    context.session().start(path, {});
    launches();
    context.session().stop();
    return trace::Trace::open(path);
  }

  TempDir folder;
  int traces = 0;
  tracer::Labels labels;
  executor::Context context{small_hopper(), labels};
  executor::Module* module = nullptr;
  bool cooperative = false;
  std::vector<int> words = std::vector<int>(100);
};

TEST_F(Executor, AStoreOutOfBoundsNamesItsPlaceAndChangesNothing) {
  const Address first = context.adopt(reinterpret_cast<std::byte*>(words.data()), 40);
  EXPECT_THAT(fault_of(FaultKind::address, "store_at", first, 40L),
              AllOf(HasSubstr("kernel store_at, CTA (1,0,0), thread (37,0,0)"),
                    HasSubstr("at offset 40 of an allocation of 40 bytes"), ContainsRegex("at 0x[0-9a-f]+, `STG"),
                    HasSubstr("kernels.cu:10")));
  EXPECT_THAT(words, testing::Each(0));
  launch("store_at", 2, 64, first, 36L);
  EXPECT_EQ(words[9], 1);
}

TEST_F(Executor, NoAddressReachesMemoryThatTheKernelWasNotGiven) {
  std::vector<int> given(16);
  const Address first = adopt(given);
  std::mt19937_64 random(1);
  for (int n = 0; n < 200; ++n) {
    const Address wild =
        (n % 2 == 0 ? reinterpret_cast<Address>(&words[n / 2]) - first : random() >> n % 56 | 64) / 4 * 4;
    ASSERT_THAT(fault_of(FaultKind::address, "store_at", first, wild), HasSubstr("out of bounds"));
  }
  EXPECT_THAT(words, testing::Each(0));
}

TEST_F(Executor, FreedMemoryIsOutOfBounds) {
  const Address first = context.allocate(64, executor::DeviceMemory::Kind::device);
  context.release(first);
  context.allocate(64, executor::DeviceMemory::Kind::device);
  EXPECT_THAT(fault_of(FaultKind::address, "store_at", first, 0L), HasSubstr("out of bounds"));
}

TEST_F(Executor, AMisalignedStoreIsAFault) {
  EXPECT_THAT(fault_of(FaultKind::alignment, "store_at", adopt(words), 2L), HasSubstr("not a multiple of 4"));
}

TEST_F(Executor, SharedAndLocalMemoryHaveBoundsToo) {
  EXPECT_THAT(fault_of(FaultKind::address, "index_shared", adopt(words), 64L),
              HasSubstr("offset 256 of 256 bytes of shared memory"));
  EXPECT_THAT(fault_of(FaultKind::address, "index_local", adopt(words), 16L), HasSubstr("outside the thread's stack"));
}

TEST_F(Executor, AWaitThatNothingEndsIsADeadlock) {
  EXPECT_THAT(fault_of(FaultKind::deadlock, "await_flag", adopt(words)),
              AllOf(HasSubstr("deadlock"), HasSubstr("kernels.cu:26")));
  EXPECT_THAT(fault_of(FaultKind::deadlock, "meet_at_two_barriers", adopt(words)), HasSubstr("`BAR"));
}

TEST_F(Executor, AFailedAssertionStopsTheKernel) {
  words[0] = 1;
  EXPECT_THAT(fault_of(FaultKind::assertion, "assert_zero", adopt(words)), HasSubstr("*word == 0"));
}

TEST_F(Executor, AnUnknownInstructionStopsTheKernelOnlyIfItIsReached) {
  launch("sample_texture", 1, 1, adopt(words), 0L);
  EXPECT_EQ(std::bit_cast<float>(words[0]), 1);
  EXPECT_THAT(fault_of(FaultKind::instruction, "sample_texture", adopt(words), 1L),
              ContainsRegex("does not know.*at 0x[0-9a-f]+, `TLD"));
}

TEST_F(Executor, AnInterruptedKernelLeavesEarlierOnesReadable) {
  const trace::Trace trace = traced([&] {
    launch("store_at", 2, 64, adopt(words), 0L);
    context.gpu().interrupt();
    EXPECT_THROW(launch("count_for_ever", 2, 64, adopt(words)), Failure);
  });
  std::vector<std::uint64_t> ctas;
  for (const auto& [position, kernel] : launches_in(trace)) ctas.push_back(kernel.traced_ctas);
  EXPECT_THAT(ctas, testing::ElementsAre(2, 0));
}

TEST_F(Executor, RacesEndTheSameWayOnAnyNumberOfThreads) {
  std::mt19937 random(1);
  std::vector<float> given(2 + 300 * 64);
  for (float& value : std::span(given).subspan(2)) value = std::uniform_real_distribution<float>(-1e3, 1e3)(random);
  std::vector<float> values = given;
  const Address address = adopt(values);
  const auto outcome = [&](std::size_t threads) {
    std::ranges::copy(given, values.begin());
    context.gpu().threads = threads;
    const WarpSteps steps = steps_in(traced([&] { launch("race", 300, 64, address); }));
    return std::pair(values, steps);
  };
  const auto alone = outcome(1);
  EXPECT_EQ(values[1], 300 * 64);
  for (const std::size_t threads : {2, 7}) EXPECT_TRUE(outcome(threads) == alone) << threads;
}

TEST_F(Executor, ACooperativeGridMeetsIfTheGpuHoldsIt) {
  std::iota(words.begin(), words.end(), 0);
  cooperative = true;
  launch("rotate_grid", 32, 1024, adopt(words));
  EXPECT_EQ(words[0], 31);
  EXPECT_EQ(words[31], 30);
  EXPECT_THROW(launch("rotate_grid", 33, 1024, adopt(words)), executor::LaunchRefusal);
}

TEST_F(Executor, AShapeMayGiveValuesButNoAddresses) {
  const Address huge = context.adopt(nullptr, std::uint64_t{1} << 40);
  std::ranges::fill(words, 1 << 30);
  const WarpSteps steps = steps_in(traced([&] { launch("gather", 1, 32, huge, huge, adopt(words)); }));
  const auto reads_table = [&](const SeenStep& step) {
    return step.addresses == std::vector(32, huge + (Address{4} << 30));
  };
  EXPECT_EQ(std::ranges::count_if(steps.at({0, 0}), reads_table), 1);
  EXPECT_THAT(fault_of(FaultKind::missing_data, "gather", huge, huge, huge), ContainsRegex("only a shape.*`LDG"));
  EXPECT_THAT(fault_of(FaultKind::missing_data, "gather", adopt(words), huge, adopt(words)), HasSubstr("`STG"));
}

TEST_F(Executor, ADamagedCubinLoadsOrIsRefused) {
  const std::string whole = read_file(WARPSTACK_EXECUTOR_KERNELS);
  std::mt19937 random(1);
  int refused = 0;
  for (int n = 0; n < 300; ++n) {
    std::string damaged = whole;
    for (int change = 0; change < 40; ++change) damaged[random() % damaged.size()] = static_cast<char>(random());
    try {
      executor::Gpu gpu(small_hopper());
      executor::Module& loaded = gpu.load(isa::Cubin(damaged));
      for (const isa::Symbol& symbol : loaded.cubin().symbols()) loaded.find_function(symbol.name);
    } catch (const InputError&) {
      ++refused;
    }
  }
  EXPECT_THAT(refused, AllOf(testing::Gt(0), testing::Lt(300)));
}

}  // namespace
}  // namespace warpstack::test
