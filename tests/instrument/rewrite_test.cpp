#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "instrument/patch.hpp"
#include "instrument/scratch.hpp"
#include "isa/control_flow.hpp"
#include "isa/fatbin.hpp"
#include "kernels.hpp"
#include "support/program.hpp"
#include "tracer/record/logging_code.hpp"

namespace warpstack::test {
namespace {

using isa::Assembler;
using isa::Cubin;
using testing::ElementsAre;
using testing::HasSubstr;

class Rewriting : public WithKernels {
 protected:
  static std::vector<std::string> listing_of(const std::vector<isa::Word>& words,
                                             const isa::Generation& generation = isa::hopper) {
    std::vector<std::string> lines;
    for (const isa::Decoded& decoded :
         decode_listing(generation, words, disassembler().list_code(generation, isa::bytes_of(words)))) {
      const isa::Instruction& instruction = decoded.instruction;
      const auto& guard = instruction.guard;
      lines.push_back((guard ? fmt::format("@{}P{} ", guard->negated ? "!" : "", guard->index) : "") +
                      instruction.opcode.text() + ' ' + instruction.operand_text);
    }
    return lines;
  }

  static std::size_t symbol_named(const Cubin& module, std::string_view name) {
    const auto& all = module.symbols();
    return std::find_if(all.begin(), all.end(), [&](const isa::Symbol& symbol) { return symbol.name == name; }) -
           all.begin();
  }
};

class Assembling : public Rewriting, public testing::WithParamInterface<std::uint32_t> {};
INSTANTIATE_TEST_SUITE_P(Generations, Assembling, testing::Values(80, 86, 89, 90, 100, 120));

TEST_P(Assembling, AgreesWithNvdisasm) {
  const isa::Generation& generation = *isa::find_generation(GetParam());
  using enum Assembler::Size;
  using enum Assembler::Scope;
  const isa::Register a{4};
  const isa::Register b{8};
  const isa::Predicate p{2};
  Assembler code(generation);
  code.move(a, b);
  code.when(!p).move(a, 0xabcU);
  code.move_uniform(a, 9);
  code.move_uniform(p, 3);
  code.save_predicates(a);
  code.restore_predicates(b);
  code.read_special(a, generation.special.cta_x + 1);
  code.load_constant(a, 0x28);
  code.multiply_add(a, b, b + 1, b + 2);
  code.multiply_add(a, b, -3, b + 2);
  code.multiply_add_wide(a, b, 8, b + 2);
  code.bit_and(a, b, 15);
  code.highest_bit(a, b);
  code.compare(p, a, Assembler::Comparison::less, 5, {0});
  code.ballot(a, p);
  code.shuffle(a, b, b + 1);
  code.load_local(bits64, a, isa::stack_pointer, -16);
  code.store_global(bits128, system, b, 32, a);
  code.load_global(bits32, gpu, a, b, 4);
  code.fetch_add(a, b, a + 2);
  code.branch(1);
  code.any(p, !p);
  code.read_timer(a);
  EXPECT_THAT(listing_of(code.words(), generation),
              testing::ElementsAreArray({"MOV R4, R8",
                                         "@!P2 MOV R4, 0xabc",
                                         "MOV R4, UR9",
                                         "PLOP3.LUT P2, PT, PT, PT, UP3, 0x80, 0x0",
                                         "P2R R4, PR, RZ, 0x7f",
                                         "R2P PR, R8, 0x7f",
                                         "S2R R4, SR_CTAID.Y",
                                         "LDC R4, c[0x0][0x28]",
                                         "IMAD R4, R8, R9, R10",
                                         "IMAD R4, R8, -0x3, R10",
                                         "IMAD.WIDE.U32 R4, R8, 0x8, R10",
                                         "LOP3.LUT R4, R8, 0xf, RZ, 0xc0, !PT",
                                         "FLO.U32 R4, R8",
                                         "ISETP.LT.AND P2, PT, R4, 0x5, P0",
                                         "VOTE.ANY R4, PT, P2",
                                         "SHFL.IDX PT, R4, R8, R9, 0x1f",
                                         "LDL.64 R4, [R1+-0x10]",
                                         "STG.E.128.STRONG.SYS [R8+0x20], R4",
                                         "LDG.E.STRONG.GPU R4, [R8+0x4]",
                                         "ATOMG.E.ADD.64.STRONG.GPU PT, R4, [R8], R6",
                                         "BRA 0x10",
                                         "VOTE.ANY P2, !P2",
                                         "CS2R R4, SR_GLOBALTIMERLO",
                                         "NOP ",
                                         "NOP ",
                                         "NOP "}));
}

TEST_F(Rewriting, KernelsWithHardControlFlowKeepTheirMeaning) {
  for (const char* name : {"call_functions", "jump_table", "pipelined_gemm", "diverged_barrier"}) {
    SCOPED_TRACE(name);
    const tracer::Plan plan(code_of(name));
    Cubin rewritten = cubin();
    tracer::add_logging(rewritten, plan, {});
    instrument::check_patch(plan.kernel, rewritten, disassembler());
    EXPECT_EQ(rewritten.stack_bytes(plan.kernel.symbol),
              cubin().stack_bytes(plan.kernel.symbol) + instrument::Scratch::stack_bytes);
    EXPECT_GE(rewritten.registers(plan.kernel.symbol), 14);
    EXPECT_EQ(rewritten.symbols()[plan.kernel.symbol].bytes,
              rewritten.elf().section(plan.kernel.sections[0].index).sh_size);
  }
}

TEST_F(Rewriting, NoCollectiveRegionGetsABranch) {
  const tracer::Plan plan(code_of("diverged_barrier"));
  ASSERT_THAT(plan.sites, testing::Contains(testing::Field(&tracer::Site::joins_lanes, true)));
  Cubin rewritten = cubin();
  tracer::add_logging(rewritten, plan, {});
  const isa::KernelCode kernel = isa::read_kernel(rewritten, "diverged_barrier", disassembler());
  const std::vector<bool> is_collective = isa::collective_instructions(kernel);
  for (std::size_t n = 0; n < kernel.code.size(); ++n)
    EXPECT_FALSE(is_collective[n] && kernel.code[n].instruction.opcode.is(isa::Op::BRA)) << n;
}

TEST_F(Rewriting, TheCheckNoticesABranchThatWasMovedWithoutBeingAdjusted) {
  isa::KernelCode kernel = code_of("reread");
  const isa::KernelCode original = kernel;
  instrument::Insertions insertions;
  for (std::uint32_t n = 0; n < kernel.code.size(); ++n) {
    if (kernel.code[n].instruction.opcode != "BRA") continue;
    kernel.code[n].instruction.opcode = "NOP";
    insertions[n] = {};
  }
  Cubin rewritten = cubin();
  instrument::patch(rewritten, kernel, {}, insertions);
  EXPECT_THROW(instrument::check_patch(original, rewritten, disassembler()), Failure);
}

TEST_F(Rewriting, EveryTargetOfAJumpTableStartsASite) {
  const tracer::Plan plan(code_of("jump_table"));
  const std::vector<std::uint32_t> targets = cubin().jump_targets(plan.kernel.sections[0].index);
  ASSERT_EQ(targets.size(), 3);
  for (const std::uint32_t offset : targets) {
    EXPECT_THAT(plan.sites, testing::Contains(testing::Property(&tracer::Site::first, offset / isa::word_bytes)));
  }
}

TEST_F(Rewriting, ALoadWithoutACounterGetsOne) {
  const tracer::Plan plan(code_of("scale"));
  ASSERT_EQ(plan.kernel.code[0].instruction.control->write_counter, isa::ControlBits::no_counter);
  Cubin rewritten = cubin();
  tracer::add_logging(rewritten, plan, {});
  for (const isa::Decoded& decoded : isa::read_kernel(rewritten, "scale", disassembler()).code) {
    if (decoded.instruction.opcode.text().starts_with("LD")) {
      EXPECT_NE(decoded.instruction.control->write_counter, isa::ControlBits::no_counter);
    }
  }
}

TEST_F(Rewriting, LinkedFunctionsAreRewrittenAndRelocationsFollowTheirInstructions) {
  const Cubin original = cubin("linked.cubin");
  const tracer::Plan plan(isa::read_kernel(original, "generic_spaces", disassembler()));
  ASSERT_EQ(plan.kernel.sections.size(), 2);
  Cubin rewritten = original;
  tracer::add_logging(rewritten, plan, {});
  instrument::check_patch(plan.kernel, rewritten, disassembler());

  const std::size_t section = plan.kernel.sections[0].index;
  const auto relocated_operands = [&](const Cubin& module) {
    std::vector<std::uint64_t> words;
    for (const isa::Relocation& relocation : module.relocations(section)) {
      words.push_back(isa::read_at<isa::Word>(module.elf().content(section), relocation.offset).low);
    }
    return words;
  };
  EXPECT_THAT(relocated_operands(original), testing::SizeIs(testing::Gt(2)));
  EXPECT_EQ(relocated_operands(rewritten), relocated_operands(original));
}

TEST_F(Rewriting, ABoundVariableHasItsAddressInTheCode) {
  Cubin module = cubin("linked.cubin");
  module.bind(symbol_named(module, "launch_count"), 0x1122'3344'5566);
  const std::size_t section = module.symbols()[*module.find_kernel("use_variables")].section;
  EXPECT_THAT(module.relocations(section), testing::IsEmpty());
  EXPECT_THAT(listing_of(module.elf().items<isa::Word>(section)),
              testing::IsSupersetOf({HasSubstr(", 0x33445566"), HasSubstr(", 0x1122")}));
}

TEST_F(Rewriting, FatbinsOfBothCompressionsAreReadAndGiveSourceLines) {
  std::vector<Cubin> modules;
  isa::for_each_cubin(read_file(built_path("lz4.fatbin")) + std::string(8, '\0') + read_file(built_path("zstd.fatbin")),
                      90, [&](const Cubin& module) { modules.push_back(module); });
  ASSERT_EQ(modules.size(), 2);
  EXPECT_EQ(modules[0].symbols().size(), cubin().symbols().size());
  const isa::KernelCode kernel = isa::read_kernel(modules[1], "scale", disassembler());
  EXPECT_THAT(kernel.source_files, ElementsAre(testing::EndsWith("plain_kernels.cuh")));
  EXPECT_LT(kernel.code[0].instruction.source_line, kernel.code[kernel.code.size() - 2].instruction.source_line);
}

TEST_F(Rewriting, DamagedFilesAreRefusedWithoutACrash) {
  const std::array files{read_file(built_path("kernels.cubin")), read_file(built_path("lz4.fatbin"))};
  EXPECT_TRUE(rc::check([&] {
    std::string bytes = files[*rc::gen::inRange(0, 2)];
    for (int n = 0; n < 20; ++n) {
      // Tables are near both ends.
      const auto depth =
          *rc::gen::resize(100, rc::gen::inRange<std::size_t>(0, std::min<std::size_t>(bytes.size(), 9000)));
      bytes[*rc::gen::arbitrary<bool>() ? depth : bytes.size() - 1 - depth] = *rc::gen::arbitrary<char>();
    }
    try {
      isa::for_each_cubin(bytes, 90, [](Cubin module) {
        const auto kernel = module.find_kernel("jump_table");
        if (!kernel) return;
        static_cast<void>(module.jump_targets(module.symbols()[*kernel].section));
        module.replace_code(module.symbols()[*kernel].section, std::vector<isa::Word>(500));
        module.reserve(*kernel, 16, 48);
        RC_ASSERT(module.elf().content(module.symbols()[*kernel].section).size() == 500 * isa::word_bytes);
      });
    } catch (const InputError& error) {
      RC_ASSERT(std::string(error.what()).find('\n') == std::string::npos);
    }
  }));
}

TEST_F(Rewriting, TheCommandReportsEachKernelAndRefusesOtherFiles) {
  const TempDir folder;
  const Outcome good =
      run_shell(folder.path(), "warpstack rewrite --kernel relay " + shell_word(built_path("lz4.fatbin")));
  EXPECT_EQ(good.status, 0) << good.err;
  EXPECT_THAT(good.out, testing::ContainsRegex("relay .* 2 polling loops"));
  for (const char* bad : {"echo text > bad", ": > bad", "cp /bin/sh bad"}) {
    const Outcome outcome = run_shell(folder.path(), std::string(bad) + " && warpstack rewrite bad");
    EXPECT_EQ(outcome.status, 2) << bad;
    EXPECT_THAT(outcome.err, testing::MatchesRegex("warpstack: error: bad: [^\n]*\n"));
  }
}

TEST_F(Rewriting, ListingsComeFromTheCacheUnlessItIsDamaged) {
  TempDir folder;
  const auto program =
      folder.write("nvdisasm", "#!/bin/sh\necho run >> " + shell_word(folder / "runs") + "\necho listing\n");
  std::filesystem::permissions(program, std::filesystem::perms::owner_all);
  const isa::Disassembler counted(program, folder / "cache");
  const auto runs_after = [&](std::string_view code) {
    EXPECT_EQ(counted.list_code(isa::hopper, code), "listing\n");
    return read_file(folder / "runs").size() / 4;
  };
  EXPECT_EQ(runs_after("a"), 1);
  EXPECT_EQ(runs_after("a"), 1);
  for (const auto& entry : std::filesystem::directory_iterator(folder / "cache/sass"))
    std::filesystem::resize_file(entry, 12);
  EXPECT_EQ(runs_after("a"), 2);
  EXPECT_EQ(runs_after("b"), 3);
}

}  // namespace
}  // namespace warpstack::test
