#include "isa/opcode.hpp"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

namespace warpstack::isa {
namespace {

TEST(Opcodes, AreClassedByMnemonic) {
  EXPECT_EQ(Opcode("F2FP.PACK_AB").op_class(), OpClass::integer);
  EXPECT_EQ(Opcode("WARPGROUP.DEPBAR.LE").op_class(), OpClass::warpgroup_wait);
  for (const char* rare : {"QSPC.E.G", "SUQUERY", "BPT.TRAP", "RTT", "CSMTEST", "SETLMEMBASE", "VOTE_VTG", "ULEPC",
                           "VHMNMX", "LDGMC.E", "IMADSP"})
    EXPECT_NE(Opcode(rare).op_class(), OpClass::unknown) << rare;
  EXPECT_EQ(Opcode("FROB").op_class(), OpClass::unknown);
  EXPECT_EQ(Opcode("").op_class(), OpClass::unknown);
}

TEST(Opcodes, NamesAndEnumerationsAgreeFromTheFirstRowToTheLast) {
  EXPECT_EQ(Opcode("NOP").op(), Op::NOP);
  EXPECT_EQ(Opcode("HADD2_32I").op(), Op::HADD2_32I);
  EXPECT_EQ(Opcode("ACQBULK").op(), Op::ACQBULK);
  EXPECT_EQ(Opcode("LDSM.2").modifier(0), Mod::_2);
  EXPECT_EQ(Opcode("UTMACCTL.PF").modifier(0), Mod::PF);
}

TEST(Opcodes, AModifierMatchesOnlyAsAWhole) { EXPECT_EQ(Opcode("LDGSTS.E.LTC128B").access_bytes(), 4); }

TEST(Opcodes, AnUnknownModifierKeepsItsPlace) {
  const Opcode opcode("UBLKCP.NEW.G");
  EXPECT_EQ(opcode.modifier(0), Mod::other);
  EXPECT_EQ(opcode.modifier(1), Mod::G);
  EXPECT_TRUE(opcode.is(Trait::bulk_copy));
  EXPECT_FALSE(Opcode("BRA.NEW").is_bare(Op::BRA));
}

TEST(Opcodes, AnUnknownWarpgroupMmaIsKnownByItsFamily) {
  EXPECT_EQ(Opcode("OGMMA.64x8x16").op(), Op::unknown_warpgroup_mma);
  EXPECT_EQ(Opcode("OGMMA.64x8x16").op_class(), OpClass::unknown);
  EXPECT_EQ(Opcode("ZMMA.16816").op(), Op::unknown);
}

TEST(Opcodes, AnUnknownComparisonStillWritesPredicates) {
  EXPECT_EQ(Opcode("ZSETP.GT").results(), Results::predicates);
  EXPECT_EQ(Opcode("ZSETP.GT").op_class(), OpClass::unknown);
}

TEST(Opcodes, AnMmaHasAShapeAndAType) {
  const Opcode sparse("HMMA.SP.16832.F32.BF16");
  EXPECT_EQ(sparse.matrix_shape().k, 32);
  EXPECT_EQ(sparse.matrix_sparsity(), 2);
  EXPECT_EQ(sparse.matrix_type(), MatrixType::bf16);
  EXPECT_EQ(Opcode("QGMMA.64x256x32.F32.E4M3.E4M3").matrix_shape().n, 256);
  EXPECT_EQ(Opcode("IMMA.8832.S4.S4").matrix_input_bits(), 4);
}

RC_GTEST_PROP(OpcodeProperty, AnyModifiersKeepTheTextAndTheMnemonic, (const std::string& modifiers)) {
  const Opcode opcode("HMMA." + modifiers);
  RC_ASSERT(opcode.text() == "HMMA." + modifiers);
  RC_ASSERT(opcode.is(Op::HMMA));
  RC_ASSERT(opcode.matrix_shape().k >= 1);
}

}  // namespace
}  // namespace warpstack::isa
