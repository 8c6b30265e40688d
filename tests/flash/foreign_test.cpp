#include "flash/rig.hpp"
#include "support/input_error.hpp"
#include "support/paths.hpp"
#include "support/temp_dir.hpp"

namespace warpstack::flash {
namespace {

Profile profile_in(const std::string& text) {
  test::TempDir folder;
  return load_profile(folder.write("device", text).string());
}

/// HBFSim's fixture with a queue of one and the member `empirical_vmem`.
Profile with_measurements(const std::string& measurements) {
  std::string text = test::read_file(test::fixture_path("flash/hbfsim.json"));
  const std::string depth = "\"queue_depth\": 32";
  return profile_in(
      text.replace(text.find(depth), depth.size(), R"("queue_depth": 1, "empirical_vmem": )" + measurements));
}

TEST(MqsimDevice, MissingFieldsHaveMqsimsDefaults) {
  const Profile profile =
      profile_in("<Device_Parameter_Set><Page_Capacity>8192</Page_Capacity></Device_Parameter_Set>");
  EXPECT_NEAR(profile.settings.geometry.capacity, 512 * 0.93, 1e-3);
  EXPECT_EQ(profile.settings.timing.read, from_nanoseconds(75'000));
  EXPECT_EQ(std::pair(profile.settings.queue.depth, profile.settings.queue.bandwidth_cap), std::pair(512, 1.6));
  EXPECT_THAT(profile.warnings, testing::Contains(HasSubstr("Overprovisioning_Ratio 0.07")));
}

TEST(MqsimDevice, OtherXmlIsRefused) {
  EXPECT_THAT(test::input_error_of([] { profile_in("<html><p>text</p></html>"); }), HasSubstr("is no MQSim device"));
}

TEST(MqsimDevice, AWholeSsdIsSaidToBeModelledAsMediaOnly) {
  const auto says_so = testing::Contains(HasSubstr("only its flash media are modelled"));
  EXPECT_THAT(profile_in("<Device_Parameter_Set/>").warnings, says_so);
  EXPECT_THAT(profile_in("<Device_Parameter_Set><Ideal_Mapping_Table>true</"
                         "Ideal_Mapping_Table><Caching_Mechanism>SIMPLE</Caching_Mechanism></Device_Parameter_Set>")
                  .warnings,
              testing::Not(says_so));
}

TEST(HbfsimProfile, PassesItsTimeScaleOn) { EXPECT_EQ(with_measurements("null").time_scale, 100); }

TEST(HbfsimProfile, AMeasuredCurveTimesReadsInEveryMode) {
  const Settings settings = with_measurements(R"({"program_p50_ns": 400000, "read_curve": [
      {"pages": 1, "cumulative_ns": 11000}, {"pages": 4, "cumulative_ns": 41000}, {"pages": 8, "cumulative_ns": 241000}]})")
                                .settings;
  constexpr std::uint32_t page = 8192;
  const Requests requests{read_bytes(0, 0, page),           read_bytes(1e6, page, 3 * page),
                          read_bytes(2e6, 0, 8 * page),     read_bytes(3e6, 8 * page, page),
                          write_bytes(4e6, 9 * page, page), read_bytes(5e6, 10 * page, page)};
  for (const Mode mode : {Mode::reference, Mode::fast, Mode::hybrid}) {
    EXPECT_THAT(Replayed(settings, requests, {.mode = mode}).latencies,
                ElementsAre(11'000, 30'000, 241'000, 50'000, 400'000, 11'000));
  }
}

TEST(HbfsimProfile, ACurveThatMakesNoSenseIsRefused) {
  const auto refusal = [](const char* text) { return test::input_error_of([&] { with_measurements(text); }); };
  EXPECT_THAT(refusal("{}"), HasSubstr("empirical_vmem must have a read_curve"));
  EXPECT_THAT(refusal(R"({"read_curve": []})"), HasSubstr("timing.curve_pages must be a list"));
  EXPECT_THAT(refusal(R"({"read_curve": [{"pages": 2, "cumulative_ns": 5}, {"pages": 2, "cumulative_ns": 6}]})"),
              HasSubstr("must rise"));
}

}  // namespace
}  // namespace warpstack::flash
