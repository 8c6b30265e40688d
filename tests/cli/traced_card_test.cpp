#include <fstream>

#include "cli/command_test.hpp"
#include "trace/writer.hpp"

namespace warpstack::test {
namespace {

using testing::HasSubstr;

class TracedCard : public CommandTest {
 protected:
  static trace::Device card(const std::string& name, std::uint32_t sms, std::uint64_t l2_mib,
                            std::uint32_t number = 0) {
    return {.number = number,
            .name = name,
            .architecture = 90,
            .sms = sms,
            .l2_bytes = l2_mib * mib,
            .default_stream = number};
  }

  /// Each device runs one kernel more than the one before.
  void record(const std::vector<trace::Device>& devices) const {
    std::ofstream file(folder / "t.wst");
    trace::TraceWriter writer([&](std::string_view bytes) { file << bytes; });
    std::uint64_t id = 0;
    for (const trace::Device& device : devices) {
      writer.add_device(device);
      for (std::uint32_t n = 0; n <= device.number; ++n) {
        trace::KernelWriter kernel(writer, 1);
        trace::WarpWriter warp(kernel);
        warp.add({0, trace::all_lanes});
        kernel.add_cta({0, 0, 0}, {&warp, 1});
        writer.add({.action = trace::Kernel{.id = ++id, .name = "k", .block = {32}, .architecture = 90},
                    .stream = device.default_stream,
                    .device = device.number},
                   kernel.finish({{{.opcode = "EXIT"}}}));
      }
    }
    writer.finish();
  }

  const trace::Device h100 = card("NVIDIA H100 80GB HBM3", 132, 50);
  const trace::Device h200 = card("NVIDIA H200", 132, 60, 1);
};

TEST_F(TracedCard, ChoosesTheMachineAndIsNamedInTheResult) {
  record({h200});
  const nlohmann::json result = json_of("sim t.wst");
  EXPECT_EQ(result.at("gpu").at("name"), "h200");
  EXPECT_EQ(result.at("trace").at("card"), "NVIDIA H200");
  EXPECT_TRUE(result.at("warnings").empty());
  EXPECT_THAT(output_of("sim t.wst --gpu h100"), HasSubstr("on h100\ntraced on GPU 1: NVIDIA H200, with 132 SMs\n"));
  output_of("convert t.wst -o kernelslist.g");
  EXPECT_EQ(json_of("sim kernelslist.g").at("gpu").at("name"), "h200");
  record({h100});
  EXPECT_EQ(json_of("sim t.wst").at("gpu").at("name"), "h100");
}

TEST_F(TracedCard, GridsThatWereSizedForItFollowTheMachineUnlessKeptAsTraced) {
  Lines loop(200, "0000 ffffffff 1 R1 FADD 1 R1 0");
  loop.emplace_back("0010 ffffffff 0 EXIT 0 0");
  write_trace("persistent", TraceBuilder().kernel({.ctas = 132, .shared_bytes = 200'000}, loop));
  const std::string run = "sim persistent --loop 2 --set gpc_sizes=64,64";
  const nlohmann::json spread = json_of(run);
  const nlohmann::json kept = json_of(run + " --as-traced");
  EXPECT_THAT(spread.at("warnings").at(0), HasSubstr("kernel 1 was divided for 132 SMs"));
  EXPECT_THAT(shell("warpstack " + run).err, HasSubstr("spread evenly over 128"));
  EXPECT_TRUE(kept.at("warnings").empty());
  EXPECT_GT(kept.at("total").at("cycles").get<int>() - spread.at("total").at("cycles").get<int>(), 2 * 800);
  EXPECT_THAT(output_of("accel-sim -trace persistent/kernelslist.g --set gpc_sizes=64,64"),
              testing::Not(HasSubstr("spread")));
}

TEST_F(TracedCard, ThatNoMachineMatchesIsNeverTakenForAnotherInSilence) {
  for (const auto& [device, nearest] : {std::pair{card("NVIDIA H100 PCIe", 114, 50), "h100"},
                                        {card("NVIDIA H100 NVL", 132, 60), "h200"},
                                        {card("NVIDIA H200", 60, 60), "h200"}}) {
    record({device});
    const nlohmann::json result = json_of("sim t.wst");
    EXPECT_EQ(result.at("gpu").at("name"), nearest);
    EXPECT_THAT(result.at("warnings").at(0), HasSubstr("no built-in machine is the traced " + device.name));
  }
  trace::Device ada = card("NVIDIA L40S", 142, 96);
  ada.architecture = 89;
  record({ada});
  EXPECT_EQ(json_of("sim t.wst").at("gpu").at("name"), "l40s");
  trace::Device turing = card("Tesla T4", 40, 4);
  turing.architecture = 75;
  record({turing});
  expect_refusal("sim t.wst", "choose a machine with --gpu");
}

TEST_F(TracedCard, WithoutOneTheArchitectureChooses) {
  write_trace("volta", TraceBuilder().kernel({.architecture = 70}, {"0000 ffffffff 0 EXIT 0 0"}));
  const nlohmann::json result = json_of("sim volta");
  EXPECT_EQ(result.at("gpu").at("name"), "v100");
  EXPECT_THAT(result.at("warnings").at(0), HasSubstr("names no card, so it runs on v100"));
  EXPECT_EQ(json_of("sim trace").at("gpu").at("name"), "h100");
  expect_refusal("sim trace --device 0", "names none");
}

TEST_F(TracedCard, UnlikeOnesAreNeverSimulatedTogether) {
  record({h100, h200});
  folder.write("m.csv", "name,cycles\nk,1000\nk,1000\n");
  folder.write("s.toml", "trace = 't.wst'\n");
  for (const char* command : {"sim t.wst", "sim t.wst --gpu h100", "sweep s.toml", "correlate t.wst --measured m.csv"})
    expect_refusal(command, "--device N");
  expect_refusal("sim t.wst --device 2", "they ran on 0 (NVIDIA H100 80GB HBM3), 1 (NVIDIA H200)");

  const nlohmann::json second = json_of("sim t.wst --device 1");
  EXPECT_EQ(second.at("gpu").at("name"), "h200");
  EXPECT_EQ(second.at("kernels").size(), 2);
  EXPECT_EQ(json_of("sim t.wst --kernel 2-3").at("total"), second.at("total"));
  EXPECT_EQ(json_of("correlate t.wst --measured m.csv --device 1").at("simulated").at("device"), "h200");
  folder.write("s.toml", "trace = 't.wst'\ndevice = [0, 1]\n");
  output_of("sweep s.toml");
  EXPECT_THAT(read_file(folder / "s.sweep/results.csv"), testing::ContainsRegex("NVIDIA H100 80GB HBM3.*NVIDIA H200"));
}

}  // namespace
}  // namespace warpstack::test
