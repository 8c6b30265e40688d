#include <fmt/core.h>

#include <sstream>

#include "cli/command_test.hpp"
#include "run/plugins/build.hpp"
#include "support/paths.hpp"

namespace warpstack::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

constexpr const char* counting_policy = R"(
  #include <stdexcept>
  #include <warpstack/policy.hpp>
  #include "step.hpp"
  using namespace warpstack;

  struct Counting : Replacement {
    using Replacement::Replacement;
    void on_insert(int, int, const CacheAccess&) override { inserted += step * weight; }
    int victim(int, int least_recently_used_way, const CacheAccess&) override {
      if (fault == "throws") throw std::runtime_error("no idea");
      return fault == "way" ? cache.ways : least_recently_used_way;
    }
    int weight = integer("weight", 1, "", {1, 9}, "What one line counts.");
    std::string fault = text("fault", "none", "What it does wrong.");
    PolicyCounter inserted = counter("inserted", "lines", "Lines that came in.");
  };
  WARPSTACK_POLICY(Counting, "counting", "Counts.");)";

/// `stream` is one warp that reads 64 lines, each once. `my.cpp` counts the lines that enter a cache.
class Plugins : public CommandTest {
 protected:
  Plugins() {
    Lines lines;
    for (int n = 0; n < 64; ++n)
      lines.push_back(fmt::format("0000 ffffffff 1 R2 LDG.E 1 R4 4 1 {:#x} 4", 0x10000 + 128 * n));
    lines.insert(lines.end(), {"0010 ffffffff 1 R3 FADD 2 R2 R2 0", "0020 ffffffff 0 EXIT 0 0"});
    write_trace("stream", TraceBuilder().kernel({.threads = 32}, lines));
    folder.write("my.cpp", counting_policy);
    folder.write("step.hpp", "constexpr int step = 1;\n");
    ::setenv("XDG_CACHE_HOME", cache_.path().c_str(), 1);
    ::setenv("CXXFLAGS", "-O0", 1);
  }
  ~Plugins() override {
    for (const char* variable : {"XDG_CACHE_HOME", "CXXFLAGS"}) ::unsetenv(variable);
  }

  /// That column of a sweep's results, a line for each run.
  [[nodiscard]] std::string swept(const std::string& column) const {
    return shell("awk -F, 'NR == 1 { for (n = 1; n <= NF; ++n) at[$n] = n; next } { print $at[\"" + column +
                 "\"] }' s.sweep/results.csv")
        .out;
  }

  const std::string chosen = " --plugin my.cpp --set l1.replacement=counting";
  const std::string key = "l1.counting.inserted";

 private:
  TempDir cache_;
};

TEST_F(Plugins, APolicysParametersAndCountersReachEveryCommand) {
  const nlohmann::json result = json_of("sim stream --set l1.counting.weight=3 --csv out.csv" + chosen);
  EXPECT_EQ(result["total"]["policy_counters"][key], 3 * 64);
  EXPECT_EQ(result["kernels"][0]["policy_counters"][key], 3 * 64);
  EXPECT_EQ(result["gpu"]["l1"]["counting"]["weight"], 3);
  EXPECT_EQ(result["plugins"][0]["file"], "my.cpp");
  EXPECT_EQ(result["total"]["cycles"], json_of("sim stream")["total"]["cycles"]);
  EXPECT_THAT(read_file(folder / "out.csv"), AllOf(HasSubstr(",policy_counters." + key), HasSubstr(",192,")));
  EXPECT_THAT(output_of("sim stream --details" + chosen), testing::ContainsRegex(key + " +64 +Lines that came in"));

  const nlohmann::json sampled = json_of("sim stream --cold --loop 50 --sample" + chosen);
  EXPECT_LT(sampled["sample"]["kernels"], 50);
  EXPECT_EQ(sampled["total"]["policy_counters"][key], 50 * 64);

  output_of("accel-sim -trace stream/kernelslist.g --json accel.json" + chosen);
  EXPECT_EQ(nlohmann::json::parse(read_file(folder / "accel.json"))["total"]["policy_counters"][key], 64);

  EXPECT_THAT(output_of("policies replacement --plugin my.cpp"),
              AllOf(HasSubstr("counting (my.cpp): Counts."), HasSubstr("l1.counting.weight, l2.counting.weight = 1"),
                    HasSubstr("counter inserted (lines)")));
  EXPECT_THAT(output_of("machines h100" + chosen), HasSubstr("l1.counting.weight = 1"));

  expect_refusal("sim stream --set l1.counting.weight=10" + chosen,
                 "l1.counting.weight must be a whole number from 1 to 9");
  expect_refusal("sim stream --plugin my.cpp --set l1.counting.weight=2",
                 "would act only with l1.replacement=counting");
  expect_refusal("sim stream --set l1.replacement=counting", "a policy of your own needs --plugin FILE");
  folder.write("s.toml", "trace = 'stream'\n[set.l1]\nreplacement = ['lru', 'fifo']\ncounting.weight = 2\n");
  expect_refusal("sweep s.toml --plugin my.cpp", "would act only with l1.replacement=counting");
  EXPECT_THAT(shell("warpstack sim stream --plugin my.cpp").err,
              HasSubstr("my.cpp: the run uses none of its policies"));
  expect_refusal("sim stream --json step.hpp" + chosen, "step.hpp: is also an input");
}

TEST_F(Plugins, AnImpossibleChoiceOrAnExceptionNamesThePlugin) {
  const std::string run = "sim stream --set l1.size=2 --set shared.carveouts=1 --set shared.reserved=0" + chosen;
  for (const char* threads : {" --threads 1", " --threads 2"}) {
    expect_refusal(run + threads + " --set l1.counting.fault=way",
                   "my.cpp: the replacement policy 'counting' chose way");
    expect_refusal(run + threads + " --set l1.counting.fault=throws", "my.cpp: a policy threw an exception: no idea");
  }
}

TEST_F(Plugins, ABuiltLibraryNeedsNoCompilerAndIsCheckedBeforeItIsLoaded) {
  output_of("plugin my.cpp -o my.so");
  const Outcome run = shell("CXX=none warpstack sim stream --plugin my.so --set l1.replacement=counting --json -");
  EXPECT_EQ(nlohmann::json::parse(run.out)["total"]["policy_counters"][key], 64);
  EXPECT_THAT(shell("CXX=none warpstack sim stream" + chosen).err,
              HasSubstr("my.cpp: cannot be built without the C++ compiler 'none'"));

  std::string library = read_file(folder / "my.so");
  folder.write("cut.so", library.substr(0, library.size() / 2));
  expect_refusal("sim stream --plugin cut.so", "cut.so: is cut off");
  folder.write("longer.so", library + '\0');
  expect_refusal("sim stream --plugin my.so --plugin longer.so",
                 "longer.so: the replacement policy 'counting' needs another name");
  const std::string mark = "plug-in for version ";
  folder.write("old.so", library.replace(library.find(mark) + mark.size(), 3, "0.0"));
  expect_refusal("sim stream --plugin old.so", "old.so: was built for warpstack version 0.0");
  expect_refusal("sim stream --plugin step.hpp", "step.hpp: is not a plug-in");
  expect_refusal("sim stream --plugin gone.cpp", "gone.cpp: cannot");
}

TEST_F(Plugins, AFileThatDoesNotCompileOrRegistersNothingGetsOneError) {
  folder.write("step.hpp", "constexpr int step = nothing;\n");
  const Outcome outcome = shell("warpstack sim stream" + chosen);
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err,
              AllOf(StartsWith("warpstack: error: my.cpp: does not compile:\n"), HasSubstr("step.hpp:1:")));
  EXPECT_EQ(outcome.err.rfind("warpstack: "), 0);
  folder.write("empty.cpp", "");
  expect_refusal("sim stream --plugin empty.cpp", "empty.cpp: registers no policy");
}

TEST_F(Plugins, ASweepRunsAgainWhatAnEditMayChange) {
  folder.write(
      "s.toml",
      "trace = 'stream'\nplugin = 'my.cpp'\n[set.l1]\nreplacement = ['lru', 'counting']\ncounting.weight = [1, 2]\n");
  EXPECT_THAT(output_of("sweep s.toml"), HasSubstr("3 to simulate\n4 done"));
  EXPECT_EQ(swept("policy_counters." + key), "\n\n64\n128\n");
  EXPECT_THAT(output_of("sweep s.toml"), HasSubstr(" 0 to simulate"));

  // The second time is on Slurm.
  folder.write("step.hpp", "constexpr int step = 10;\n");
  std::filesystem::create_directory(folder / "bin");
  for (const char* name : {"sbatch", "squeue", "scontrol"})
    std::filesystem::create_symlink(source_path("tests/mocks/fake_slurm.sh"), folder / "bin" / name);
  EXPECT_THAT(shell("PATH=\"$PWD/bin:$PATH\" warpstack sweep s.toml --slurm").out, HasSubstr("2 to simulate\n4 done"));
  EXPECT_EQ(swept("policy_counters." + key), "\n\n640\n1280\n");
}

TEST_F(Plugins, ACheckpointKeepsAPolicysStateAndIsRefusedAfterAnEdit) {
  folder.write("stop.cpp", R"(
    #include <csignal>
    #include <cstdlib>
    #include <warpstack/policy.hpp>
    #include "step.hpp"
    using namespace warpstack;
    struct Stopping : Replacement {
      using Replacement::Replacement;
      void on_insert(int, int, const CacheAccess&) override {
        sum += ++lines * step;
        if (lines == 10 && std::getenv("STOP")) std::raise(SIGTERM);
      }
      int victim(int, int way, const CacheAccess&) override { return way; }
      void serialize(Archive& archive) override { archive(lines); }
      long lines = 0;
      PolicyCounter sum = counter("sum", "", "1 + 2 + 3 and so on.");
    };
    WARPSTACK_POLICY(Stopping, "stopping", "Stops the run.");)");
  const std::string run = "sim stream --loop 20 --plugin stop.cpp --set l1.replacement=stopping";
  const Outcome stopped = shell("STOP=1 warpstack " + run + " --checkpoint c");
  ASSERT_EQ(stopped.status, 128 + SIGTERM) << stopped.err;

  folder.write("step.hpp", "constexpr int step = 2;\n");
  expect_refusal(run + " --checkpoint c", "c: is the checkpoint of a run with other options, inputs or plug-ins");
  folder.write("step.hpp", "constexpr int step = 1;\n");
  const Outcome resumed = shell("warpstack " + run + " --checkpoint c --json -");
  EXPECT_THAT(resumed.err, HasSubstr("going on from c"));
  EXPECT_EQ(nlohmann::json::parse(resumed.out)["total"], json_of(run)["total"]);
}

TEST_F(Plugins, AnObserverSeesTheRunAndCannotSpoilItsJson) {
  folder.write("watch.cpp", R"(
    #include <cstdio>
    #include <warpstack/policy.hpp>
    using namespace warpstack;
    struct Watch : Observer {
      using Observer::Observer;
      Subscriptions subscriptions() const override { return {.issues = true}; }
      void on_issue(const IssueEvent& event) override { loads += event.opcode == opcode; }
      void on_run_end() override { std::printf("%ld loads\n", loads); }
      std::string opcode = text("opcode", "LDG.E", "What it counts.");
      long loads = 0;
    };
    WARPSTACK_POLICY(Watch, "watch", "Counts loads.");)");
  const Outcome outcome = shell("warpstack sim stream --plugin watch.cpp --json -");
  EXPECT_EQ(outcome.err, "64 loads\n");
  EXPECT_EQ(nlohmann::json::parse(outcome.out)["total"], json_of("sim stream")["total"]);
  EXPECT_THAT(output_of("sim stream --plugin watch.cpp --set observer.watch.opcode=FADD"), HasSubstr("1 loads\n"));
  expect_refusal("sim stream --plugin watch.cpp --sample", "a plug-in's observer cannot watch it");

  folder.write("s.toml", "trace = 'stream'\n");
  output_of("sweep s.toml");
  EXPECT_THAT(output_of("sweep s.toml --plugin watch.cpp"), HasSubstr(" 1 to simulate"));
  EXPECT_EQ(shell("grep -h ' loads$' s.sweep/runs/*/log").out, "64 loads\n");
}

TEST_F(Plugins, TheDramTraceHasALineForEachSectorThatRamulatorCanParse) {
  const nlohmann::json total = json_of("sim stream --cold --dram-trace dram.txt")["total"];
  std::map<std::string, std::int64_t> sectors;
  std::vector<long long> data;
  std::istringstream lines(read_file(folder / "dram.txt"));
  for (std::string line; std::getline(lines, line);) {
    ASSERT_THAT(line, testing::MatchesRegex("(LD|ST) 0x[0-9a-f]+"));
    ++sectors[line.substr(0, 2)];
    const long long address = std::stoll(line.substr(5), nullptr, 16);
    if (address >= 0x10000 && address < 0x20000) data.push_back(address);
  }
  EXPECT_EQ(sectors["LD"], total["dram_read_sectors"]);
  EXPECT_EQ(sectors["ST"], total["dram_write_sectors"]);
  // Each load waits for the one before, so the order of time is that of the addresses.
  ASSERT_EQ(data.size(), 64 * 4);
  for (std::size_t n = 0; n < data.size(); ++n) EXPECT_EQ(data[n], 0x10000 + 32 * n);

  output_of("sim trace --cold --dram-trace one.txt");
  output_of("sim trace --cold --dram-trace two.txt --threads 2");
  EXPECT_EQ(read_file(folder / "one.txt"), read_file(folder / "two.txt"));
  expect_refusal("sim stream --dram-trace d --checkpoint c", "cannot have checkpoints");
}

TEST_F(Plugins, EveryListedPolicyCanBeChosenAndIsInTheReference) {
  const std::string reference = output_of("reference policies");
  const nlohmann::json kinds = json_of("policies")["kinds"];
  ASSERT_GE(kinds.size(), 10);
  for (const nlohmann::json& kind : kinds) {
    for (const nlohmann::json& policy : kind["policies"]) {
      const std::string name = policy["name"];
      EXPECT_THAT(reference, HasSubstr("| `" + name + "` |"));
      const std::string setting = kind["settings"].begin().key();
      const std::string shown = output_of(
          setting.starts_with("flash.") ? fmt::format("flash profiles nominal --set {}={}", setting.substr(6), name)
                                        : fmt::format("machines h100 --set {}={}", setting, name));
      for (const nlohmann::json& parameter : policy["parameters"]) {
        for (const std::string& text : {shown, reference})
          EXPECT_THAT(text, HasSubstr(fmt::format(".{}.{}", name, parameter["name"].get<std::string>())));
      }
    }
  }
  expect_refusal("policies replacment", "did you mean 'replacement'?");
}

TEST(MakeRule, GivesThePathsWithoutTheirEscapes) {
  EXPECT_THAT(run::prerequisites_in("library: /a\\ b/my.cpp \\\n /c$$/d\\#.hpp\n"),
              ElementsAre("/a b/my.cpp", "/c$/d#.hpp"));
  EXPECT_THAT(run::prerequisites_in(""), testing::IsEmpty());
}

}  // namespace
}  // namespace warpstack::test
