// The machine code that makes accesses wait for flash: disassembled, and run on the executor.

#include <gmock/gmock.h>

#include <cstring>
#include <numeric>

#include "../live/host_gpu.hpp"
#include "emulator/host_executor.hpp"
#include "executor/tensor_maps.hpp"
#include "instrument/patch.hpp"
#include "kernels.hpp"
#include "live/rewrite/delay_code.hpp"
#include "live/rewrite/polls.hpp"
#include "steps.hpp"
#include "support/paths.hpp"
#include "support/temp_dir.hpp"

namespace warpstack::test {
namespace {

using live::Routine;
using testing::ElementsAre;

live::Sites sites_of(const isa::KernelCode& kernel) { return {kernel, live::all_global_accesses(kernel)}; }

class Delays : public WithKernels {
 protected:
  static const live::RuntimeCode& runtime() {
    static const live::RuntimeCode code(disassembler(), false);
    return code;
  }

  /// Finds out which of the live emulator's functions a call leads to.
  static Routine routine_called_at(const isa::KernelCode& kernel, std::size_t call, const live::Constants& constants) {
    const auto base =
        static_cast<std::uint16_t>(kernel.code[call - 1].instruction.operands[0].index - live::RuntimeCode::link);
    constexpr std::size_t compared = 64;
    const auto target = std::span(kernel.code).subspan(kernel.code[call].target.value_or(0) / isa::word_bytes);
    for (std::size_t n = 0; n < live::routine_names.size(); ++n) {
      for (const std::uint16_t registers : live::RuntimeCode::builds) {
        if (base + registers > isa::zero_register) continue;
        const std::vector<isa::Word> code = runtime().of(static_cast<Routine>(n), {base, registers}, constants);
        if (std::ranges::equal(std::span(code).first(compared), target.first(compared), {}, {}, &isa::Decoded::word))
          return static_cast<Routine>(n);
      }
    }
    throw Failure("the call at {} with registers from {} leads to no function", call, base);
  }
};

/// With so many registers, probes borrow all, have their own, and have them for their functions too.
class DelaysWithRegisters : public Delays, public testing::WithParamInterface<std::uint32_t> {
 protected:
  /// Returns the functions that the first warp called.
  std::vector<Routine> run_with_delays(const char* name, const HostLaunch& launch) {
    isa::Cubin module = cubin();
    const isa::KernelCode original = isa::read_kernel(module, name, disassembler());
    const std::vector<std::uint32_t> pointers(launch.parameters.size() > sizeof(Address) ? 2 : 0);
    const live::Timing& timing = rig->emulator.timing();
    add_delays(module, original, sites_of(original), runtime(),
               {timing.world(),
                timing.constants(),
                {0, 0, GetParam()},
                timing.tables(),
                pointers,
                rig->emulator.addresses_of_files()});
    EXPECT_EQ(module.registers(original.symbol) > 24, GetParam() > 24);
    const isa::KernelCode kernel = isa::read_kernel(module, name, disassembler());
    std::vector<Routine> called;
    HostExecutor gpu;
    const WarpSteps steps = steps_in(gpu.watch(gpu.load(module), name, launch));
    for (const SeenStep& step : steps.at({0, 0})) {
      const std::size_t position = step.pc / isa::word_bytes;
      if (step.mask != 0 && kernel.code[position].instruction.opcode.is(isa::Op::CALL))
        called.push_back(routine_called_at(kernel, position, timing.constants()));
    }
    return called;
  }

  /// A mebibyte of flash.
  Address place_zeros() {
    zeros.resize(mib + LiveRig::page);
    const Address first = round_up(reinterpret_cast<Address>(zeros.data()), LiveRig::page);
    rig->place({first, first + mib});
    return first;
  }

  std::vector<char> zeros;
  std::optional<LiveRig> rig{std::in_place};
};
INSTANTIATE_TEST_SUITE_P(Probe, DelaysWithRegisters, testing::Values(24, 48, 255));

TEST_F(Delays, TheAssemblerAgreesWithNvdisasm) {
  isa::Assembler code(isa::hopper);
  code.add({1}, {1}, -272);
  code.is_below({0}, {4}, {5}, !isa::Predicate{1});
  code.load_shared(isa::Assembler::Size::bits32, {6}, {7}, 0x204);
  code.read_special({6}, isa::hopper.special.cta_in_cluster);
  code.call({20}, 3);
  code.sync_lanes({5});
  code.multiply_add({4}, {5}, isa::Uniform{9}, {6});
  code.compare({1}, {5}, isa::Assembler::Comparison::equal, isa::Uniform{9});
  code.multiply_add_signed_wide({4}, {7}, -16, {8});
  code.restore_predicates({4}, 0x40);
  code.touch({4});
  code.prefetch({4}, -4096);
  code.store_shared(isa::Assembler::Size::bits128, {7}, 0x200, isa::no_register);
  code.sync_cta();
  std::vector<std::string> lines;
  for (const isa::Decoded& decoded :
       decode_listing(isa::hopper, code.words(), disassembler().list_code(isa::hopper, isa::bytes_of(code.words())))) {
    lines.push_back(decoded.instruction.opcode.text() + ' ' + decoded.instruction.operand_text);
  }
  EXPECT_THAT(lines, ElementsAre("IADD3 R1, R1, -0x110, RZ", "ISETP.LT.U32.AND P0, PT, R4, R5, !P1",
                                 "LDS R6, [R7+0x204]", "S2R R6, SR_CgaCtaId", "LEPC R20, 0x60", "CALL.REL.NOINC 0x80",
                                 "WARPSYNC R5", "IMAD R4, R5, UR9, R6", "ISETP.EQ.AND P1, PT, R5, UR9, PT",
                                 "IMAD.WIDE R4, R7, -0x10, R8", "R2P PR, R4, 0x40", "LDG.E RZ, [R4]",
                                 "CCTL.E.PF2 [R4+-0x1000]", "STS.128 [R7+0x200], RZ", "BAR.SYNC.DEFER_BLOCKING 0x0"));
}

/// All that must stay, with `added` on the registers that move.
auto meaning_of(const isa::Decoded& decoded, std::uint16_t added) {
  std::vector<isa::Operand> operands = decoded.instruction.operands;
  std::erase_if(operands, [](const isa::Operand& operand) {
    return operand.kind == isa::OperandKind::uniform_reg || operand.kind == isa::OperandKind::barrier_reg;
  });
  for (isa::Operand& operand : operands) {
    const bool moves =
        operand.kind == isa::OperandKind::reg && operand.index > 1 && operand.index != isa::zero_register;
    operand.index += moves ? added : 0;
  }
  isa::ControlBits control = *decoded.instruction.control;
  control.stall = 0;
  return std::tuple(decoded.instruction.opcode, operands, decoded.instruction.guard, control);
}

class DelayFunctions : public Delays, public testing::WithParamInterface<std::tuple<std::uint16_t, bool>> {};
INSTANTIATE_TEST_SUITE_P(Probe, DelayFunctions,
                         testing::Combine(testing::ValuesIn(live::RuntimeCode::builds), testing::Bool()));

TEST_P(DelayFunctions, KeepTheirMeaningAndKeepToTheirRegisters) {
  const std::uint16_t base = 100;
  const auto [registers, asks_host] = GetParam();
  const live::RuntimeCode::Window window{base, registers};
  const live::RuntimeCode functions(disassembler(), asks_host);
  // Each word holds the number that stands for it.
  std::array<std::uint32_t, sizeof(live::Constants) / 4> numbers{};
  for (std::uint32_t n = 0; n < numbers.size(); ++n) numbers[n] = live::Constants::placeholder + 4 * n;
  live::Constants constants;
  std::memcpy(static_cast<void*>(&constants), numbers.data(), sizeof constants);
  const isa::Cubin compiled{std::string(live::RuntimeCode::image(window.registers, asks_host))};
  std::vector<isa::Word> original;
  std::vector<isa::Word> words;
  for (std::size_t n = 0; n < live::routine_names.size(); ++n) {
    const auto as_compiled =
        compiled.elf().items<isa::Word>(*compiled.elf().find(fmt::format(".text.{}", live::routine_names[n])));
    original.insert(original.end(), as_compiled.begin(), as_compiled.end());
    const std::vector<isa::Word> code = functions.of(static_cast<Routine>(n), window, constants);
    words.insert(words.end(), code.begin(), code.end());
    EXPECT_LT(functions.stack_bytes(static_cast<Routine>(n), window), 700);
  }
  EXPECT_GT(functions.stack_bytes(Routine::blocking_copy, window), 0);
  const auto decoded_from = [](const std::vector<isa::Word>& code) {
    return decode_listing(isa::hopper, code, disassembler().list_code(isa::hopper, isa::bytes_of(code)));
  };
  const std::vector<isa::Decoded> before = decoded_from(original);
  std::set<int> clobbered;
  std::set<int> saved;
  int checks_of_lanes = 0;
  for (const isa::Decoded& decoded : decoded_from(words)) {
    const isa::Instruction& instruction = decoded.instruction;
    const isa::Decoded& was = before[instruction.pc / isa::word_bytes];
    const std::string& opcode = was.instruction.opcode.text();
    if (const std::size_t at = was.instruction.operand_text.find("0x5eed0"); at != std::string::npos) {
      ASSERT_EQ(instruction.opcode.text() + ' ' + instruction.operand_text,
                fmt::format("MOV R{}, {}", std::get<1>(meaning_of(was, base))[0].index,
                            was.instruction.operand_text.substr(at, 10)));
      continue;
    }
    ASSERT_TRUE(opcode == "R2UR" || opcode == "UMOV" || opcode == "YIELD" || opcode == "BRA.DIV" ||
                meaning_of(was, base) == meaning_of(decoded, 0))
        << opcode << ' ' << was.instruction.operand_text << " became " << instruction.operand_text;
    ASSERT_GE(instruction.control->stall, was.instruction.control->stall);
    checks_of_lanes += (opcode == "BRA.DIV" ? 1 : 0) - (opcode == "R2UR" && instruction.opcode == "WARPSYNC" ? 1 : 0);
    ASSERT_TRUE(checks_of_lanes == 0 || checks_of_lanes == -1)
        << "each check must have become a wait, at " << instruction.pc;
    ASSERT_THAT(instruction.operand_text, testing::Not(testing::ContainsRegex("U[RP][0-9]"))) << opcode;
    ASSERT_THAT(instruction.opcode.text(), testing::Not(testing::ContainsRegex("^CALL|^BRX|YIELD|INVALID|\\?")));
    for (const isa::Operand& operand : instruction.operands) {
      if (operand.kind == isa::OperandKind::barrier_reg)
        (instruction.opcode.is(isa::Op::BMOV) ? saved : clobbered).insert(operand.index);
      if (operand.kind != isa::OperandKind::reg || operand.index == isa::zero_register) continue;
      ASSERT_LE(operand.index + operand.width, base + window.registers) << instruction.operand_text;
      ASSERT_TRUE(operand.index >= base + 2 || operand.index + operand.width <= 2) << instruction.operand_text;
    }
  }
  for (const int barrier : clobbered)
    EXPECT_TRUE(barrier >= live::RuntimeCode::first_clobbered_barrier || saved.contains(barrier));
}

TEST_P(DelaysWithRegisters, HardKernelsKeepTheirMeaning) {
  for (const char* name : {"pipelined_gemm", "multicast_tile", "copy_through_shared", "generic_spaces"}) {
    SCOPED_TRACE(name);
    const isa::KernelCode kernel = code_of(name);
    isa::Cubin rewritten = cubin();
    add_delays(rewritten, kernel, sites_of(kernel), runtime(), {.register_limits = {0, 0, GetParam()}});
    instrument::check_patch(live::without_long_sleeps(kernel), rewritten, disassembler());
    EXPECT_GE(rewritten.registers(kernel.symbol), 24);
  }
}

TEST_P(DelaysWithRegisters, ResultsAreUnchangedAndEachPageIsReadOnce) {
  constexpr int count = 150;
  std::vector<float> memory(3 * LiveRig::page);
  // The input straddles two pages.
  auto* const in =
      reinterpret_cast<float*>(round_up(reinterpret_cast<Address>(memory.data()) + 256, LiveRig::page) - 256);
  std::iota(in, in + count, 0.0F);
  std::vector<float> out(count + 1);
  rig->place({reinterpret_cast<Address>(in), reinterpret_cast<Address>(in + count)}, false);
  run_with_delays("scale",
                  {.grid = {3, 1, 1}, .block = {64, 1, 1}, .parameters = parameters_of(in, out.data(), 2.0F, count)});
  for (int n = 0; n <= count; ++n) ASSERT_EQ(out[n], n < count ? 2 * n : 0);
  EXPECT_EQ(rig->counts()[live::Counter::page_reads], 2);
  EXPECT_EQ(rig->emulator.timing().fault(), "");
}

TEST_P(DelaysWithRegisters, LoadsStoresAndCopiesFetchTheirPagesEvenIfTheyShareAFrame) {
  constexpr Address cache = 2 * mib;
  constexpr int count = 150;
  std::vector<float> content(3 * cache / sizeof(float));
  std::iota(content.begin(), content.end(), 0.0F);
  TempDir folder;
  const auto path = folder.write("a", std::string(isa::bytes_of(content)));
  rig.emplace(live::Options{.overrides = {"front_end.cache=2"}});
  const Address file = rig->emulator.map_file(path, 0, 3 * cache, true);
  rig->launch({file});
  // A warp's lanes straddle two pages.
  constexpr Address in = live::Paging::page_bytes - 64;
  run_with_delays(
      "scale",
      {.grid = {3, 1, 1}, .block = {64, 1, 1}, .parameters = parameters_of(file + in, file + in + cache, 2.0F, count)});
  run_with_delays("copy_through_shared", {.parameters = parameters_of(file + in + cache, file + in + 2 * cache)});
  rig->emulator.flush();
  const std::string saved = read_file(path);
  for (std::size_t n = 0; n <= count; ++n) {
    const float expected = n < count ? 2 * content[in / 4 + n] : content[(in + cache) / 4 + n];
    ASSERT_EQ(isa::read_at<float>(saved, in + 2 * cache + 4 * n), expected);
  }
}

TEST_P(DelaysWithRegisters, AThreadThatStaysInAPageMakesOneCall) {
  alignas(16) static int word = 7;
  std::vector<int> out(1);
  const Address first = reinterpret_cast<Address>(&word) / LiveRig::page * LiveRig::page;
  rig->place({first, first + LiveRig::page});
  const auto called =
      run_with_delays("reread", {.block = {1, 1, 1}, .parameters = parameters_of(&word, out.data(), 20)});
  EXPECT_EQ(out[0], 140);
  EXPECT_THAT(called, ElementsAre(Routine::accesses, Routine::accesses)) << "one for the loads, and one for the store";
}

TEST_P(DelaysWithRegisters, TilesAreAskedForAtTheirBarrierAndOnlyIfTheyHaveNewPages) {
  // 256 rows of 2048 two-byte elements, in tiles of 64 by 64.
  alignas(64) const executor::TensorMapBytes map =
      executor::encode_tensor_map({.type = 1,
                                   .address = place_zeros(),
                                   .sizes = std::array<std::uint64_t, 2>{2048, 256},
                                   .strides = std::array<std::uint64_t, 1>{4096},
                                   .steps = std::array{1U, 1U},
                                   .box = std::array{64U, 64U}});
  EXPECT_THAT(run_with_delays("three_tiles", {.block = {1, 1, 1}, .parameters = parameters_of(map.data())}),
              ElementsAre(Routine::load, Routine::barrier, Routine::load, Routine::barrier));
  EXPECT_EQ(rig->counts()[live::Counter::page_reads], 32);
}

TEST_P(DelaysWithRegisters, AsynchronousCopiesAreAwaitedWithTheirGroup) {
  // The copy must still be on its way after its probe. A wait this long is then given up at once.
  rig.emplace(live::Options{.overrides = {"timing.read=1e7"}, .time_scale = 1e6});
  EXPECT_THAT(run_with_delays("await_twice", {.block = {1, 1, 1}, .parameters = parameters_of(place_zeros())}),
              ElementsAre(Routine::accesses, Routine::group, Routine::group));
  EXPECT_EQ(rig->counts()[live::Counter::page_reads], 1);
}

}  // namespace
}  // namespace warpstack::test
