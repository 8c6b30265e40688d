// The probes that go into PTX. live_test.cpp runs some.

#include "live/rewrite/ptx_probes.hpp"

#include <gmock/gmock.h>

#include "kernels.hpp"
#include "support/input_error.hpp"
#include "support/paths.hpp"
#include "support/program.hpp"

namespace warpstack::test {
namespace {

constexpr live::Span paged_addresses{Address{1} << 40, Address{2} << 40};

class PtxProbes : public WithKernels {
 protected:
  /// The calls of a kernel with this body, and its own instructions' opcodes, in order.
  static std::string outline_of(const std::string& body) {
    const std::string text =
        live::add_ptx_probes(
            ".version 8.0\n.target sm_80\n.address_size 64\n.entry k() { .reg .b64 %a<4>; .reg .b32 %r<4>;" + body +
                "}",
            "k", 0, {}, {})
            .text;
    std::string outline;
    for (std::size_t at = text.find(".entry k"); at < text.size(); ++at) {
      for (const std::string_view word : {"ld.global", "st.global", "bra", "warpstack_accesses", "warpstack_group"}) {
        if (text.compare(at, word.size(), word) == 0) outline += fmt::format("{} ", word.substr(word.find('_') + 1));
      }
    }
    return outline;
  }
};

TEST_F(PtxProbes, IndependentLoadsShareAWaitAndADependentOneDoesNot) {
  EXPECT_EQ(outline_of("ld.global.u64 %a1, [%a0]; ld.global.u64 %a2, [%a0+8]; bra end; end: ret;"),
            "ld.global ld.global accesses bra ");
  EXPECT_EQ(outline_of("ld.global.u64 %a1, [%a0]; add.u64 %a2, %a1, 8; st.global.u32 [%a2], %r0;"),
            "ld.global accesses st.global accesses ");
  EXPECT_EQ(
      outline_of("cp.async.ca.shared.global [%r0], [%a0], 0x10, %r1; cp.async.commit_group; cp.async.wait_group 1;"),
      "accesses group group ");
}

TEST_F(PtxProbes, WhatCannotBeCoveredIsRefusedWithItsLine) {
  EXPECT_THAT(input_error_of([] { outline_of("tex.1d.v4.u32.s32 {%r0, %r1, %r2, %r3}, [%a0, {%r0}];"); }),
              testing::HasSubstr("it uses a texture or a surface ('tex.1d.v4.u32.s32' in line 4"));
}

TEST_F(PtxProbes, HardKernelsStillAssemble) {
  TempDir folder;
  for (const char* name : {"multicast_tile", "copy_through_shared"}) {
    const live::PtxWithProbes probed =
        live::add_ptx_probes(read_file(built_path("kernels.ptx")), name, 0, {}, paged_addresses);
    EXPECT_GE(probed.covered, 2);
    EXPECT_EQ(probed.text.find(std::to_string(live::Constants::placeholder / 1000)), std::string::npos)
        << "a placeholder is left";
    folder.write("probed.ptx", probed.text);
    const Outcome outcome = run_shell(folder.path(), shell_word(WARPSTACK_PTXAS) + " -arch=sm_90a -O0 probed.ptx");
    EXPECT_EQ(outcome.status, 0) << name << outcome.err;
  }
}

}  // namespace
}  // namespace warpstack::test
