// Runs `warpstack tune` against shell scripts that stand in for nvcc, Nsight Compute and the microbenchmarks.

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <map>
#include <set>

#include "gpu/config/machines.hpp"
#include "support/paths.hpp"
#include "support/program.hpp"
#include "support/temp_dir.hpp"
#include "tune/measure/programs.hpp"
#include "tune/measure/workspace.hpp"

namespace warpstack::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using testing::Not;

// "Compiles" NAME.cu, whose headers must be beside it, into the script programs/NAME or else one that prints a row.
constexpr const char* fake_nvcc = R"sh(
for word; do name=${word%.cu}; done
for header in $(sed -n 's/^#include "\(.*\)"/\1/p' "$name.cu" ./*.cuh); do [ -s "$header" ] || exit 9; done
if [ -e "$FAKES/programs/$name.broken" ]; then echo "In function" >&2; echo "$name.cu(1): error: no" >&2; exit 2; fi
if [ -e "$FAKES/programs/$name" ]; then cp "$FAKES/programs/$name" "$name"; exit; fi
printf '#!/bin/sh\necho "ran,%s $1,1,count"\n' "$name" >"$name"
chmod +x "$name"
)sh";

constexpr const char* fake_ncu = R"sh(
[ "$LC_ALL" = C ] || exit 9
while [ "${1#--}" != "$1" ]; do case $1 in --log-file=*) log=${1#*=};; esac; shift; done
cat >"$log" <<END
==PROF== Connected to process 7 ($1)
"ID","Process ID","Kernel Name","Block Size","gpu__time_duration.sum","lts__cycles_elapsed.avg.per_second",\
"dram__sectors_write.sum","lts__t_sectors_srcunit_tex_op_write.sum"
"","","","","ns","hz","sector","sector"
"0","7","long_kernel","(32, 1, 1)","507,000","1,619,000,000.25","0","0"
"1","7","empty_kernel","(32, 1, 1)","9,000","1,500,000,000","0","0"
"2","7","empty_kernel","(32, 1, 1)","2,016","1,500,000,000","0","0"
"3","7","empty_kernel","(32, 1, 1)","1,984","1,500,000,000","0","0"
"4","7","dependent_kernel","(32, 1, 1)","2,416","1,500,000,000","0","0"
"5","7","reading_kernel","(1024, 1, 1)","90,000","1,500,000,000","64,000","0"
"6","7","writing_kernel","(1024, 1, 1)","90,000","1,500,000,000","7,680,000","8,320,000"
"7","7","_Z13halves_kernelILi0EEvPfi","(16, 1, 1)","9,000","1,500,000,000","0","1,024"
END
case $1 in *profiled) ;; *) exec "$@";; esac
)sh";

class Tune : public testing::Test {
 protected:
  Tune() {
    fs::create_directories(folder / "tmp");
    fs::create_directories(folder / "bin");
    // The real nvcc may be in any folder of PATH, so the scripts get only the tools that they need.
    const std::string links = "for tool in sed cp chmod cat sleep; do ln -s $(command -v $tool) bin; done";
    EXPECT_EQ(run_shell(folder.path(), links).status, 0);
    script("cuda/bin/nvcc", fake_nvcc);
    script("bin/ncu", fake_ncu);
    script("programs/card", "sed 1d " + shell_word(fixture_path("measurements-1.csv")));
  }

  void script(const std::string& name, const std::string& body) {
    fs::permissions(folder.write(name, "#!/bin/sh\n" + body + "\n"), fs::perms::owner_all);
  }

  [[nodiscard]] Outcome tune(const std::string& arguments) const {
    Outcome outcome = run_shell(folder.path(),
                                "program=$(command -v warpstack); "
                                "export FAKES=$PWD CUDA_HOME=$PWD/cuda TMPDIR=$PWD/tmp; "
                                "PATH=$PWD/bin \"$program\" tune " +
                                    arguments);
    EXPECT_TRUE(fs::is_empty(folder / "tmp")) << "left files behind";
    return outcome;
  }

  void expect_refusal(const std::string& arguments, const std::string& cause, int status = 2) const {
    SCOPED_TRACE(arguments);
    const Outcome outcome = tune(arguments);
    EXPECT_EQ(outcome.status, status);
    EXPECT_THAT(outcome.err, HasSubstr(cause));
    EXPECT_EQ(std::ranges::count(outcome.err, '\n'), 1) << outcome.err;
    EXPECT_FALSE(fs::exists(folder / "gpu.toml"));
  }

  TempDir folder;
};

TEST_F(Tune, MeasuresAndFitsInOneGo) {
  const Outcome outcome = tune("-o gpu.toml --save gpu.csv");
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_EQ(outcome.err, "");
  EXPECT_THAT(outcome.out, testing::ContainsRegex("sm.jump_latency +10 +14 +32.08 +32.00 +cycles"));
  EXPECT_THAT(outcome.out, testing::ContainsRegex("l1.lookups +4 +no row for lsu_rate"));

  const std::string saved = read_file(folder / "gpu.csv");
  for (const tune::Program& program : tune::choose_programs({})) {
    const auto has_row = [&](const char* label) {
      return saved.find(fmt::format("ran,{} {},", program.name, label)) != std::string::npos;
    };
    EXPECT_EQ(has_row(""), program.kind != tune::Program::Kind::counted) << program.name;
    EXPECT_EQ(has_row("cold"), program.kind == tune::Program::Kind::cold_start) << program.name;
  }
  EXPECT_THAT(saved, HasSubstr("launch_interval,profiled ctas=1 warps=1,2016,ns\n"));
  const gpu::Settings machine = gpu::load_machine((folder / "gpu.toml").string());
  EXPECT_EQ(machine.l2.clock, 1620);
  EXPECT_EQ(machine.dram.clock, 1593);
  EXPECT_EQ(machine.pipes.special_function.latency, 21);

  fs::remove_all(folder / "cuda");
  EXPECT_EQ(tune("--from gpu.csv -o -").out, read_file(folder / "gpu.toml"));
}

TEST_F(Tune, CanMeasureOnlySomeProgramsWithoutFitting) {
  const Outcome outcome = tune("--save - --only pipes --only tma_load");
  EXPECT_EQ(outcome.out, read_file(fixture_path("measurements-1.csv")) + "ran,pipes ,1,count\nran,tma_load ,1,count\n");
}

TEST_F(Tune, CompilesForTheCardAndStartsFromAMachineOfItsGeneration) {
  script("cuda/bin/nvcc", std::string("echo \"$@\" >>\"$FAKES/compiled\"") + fake_nvcc);
  script("programs/card",
         "printf 'card,%s\\n' name,A40,text architecture,86,sm sms,84,sms memory_bus,384,bits l2_size,12288,KiB");
  const Outcome outcome = tune("-o gpu.toml --only pipes --only wgmma --only tma_load");
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(outcome.err, HasSubstr("untested on sm_86"));
  EXPECT_THAT(read_file(folder / "compiled"),
              testing::EndsWith("card.cu\n-std=c++20 -O2 "
                                "-gencode=arch=compute_86,code=sm_86 -o pipes pipes.cu\n"));
  const gpu::Settings machine = gpu::load_machine((folder / "gpu.toml").string());
  EXPECT_EQ(machine.architecture, 86);
  EXPECT_EQ(machine.sms(), 84);
  EXPECT_EQ(machine.sm.warps, 48);
  EXPECT_EQ(machine.l2.slices * machine.l2.slice_size, 12288);
  fs::remove(folder / "gpu.toml");
  expect_refusal("--power -o gpu.toml", "power_core measures what sm_86 lacks");
}

TEST_F(Tune, NamesTheCauseAndTheCureWhenItCannotMeasure) {
  script("programs/card", "echo card,name,Tesla T4,text; echo card,architecture,75,sm");
  expect_refusal("-o gpu.toml", "Tesla T4 is sm_75, and only sm_80, ");
  script("programs/card", "echo 'cudaErrorNoDevice: none' >&2; exit 1");
  expect_refusal("-o gpu.toml", "finds no GPU; check nvidia-smi");
  script("programs/card", "echo 'cudaErrorInsufficientDriver: old' >&2; exit 1");
  expect_refusal("-o gpu.toml", "driver is missing, or too old for this nvcc; install");
  script("programs/card", "kill -SEGV $$");
  expect_refusal("-o gpu.toml", "was ended by signal 11; check that nvidia-smi works");
  fs::permissions(folder / "programs/card", fs::perms::owner_read);
  expect_refusal("-o gpu.toml", "Permission denied; set TMPDIR");
  folder.write("programs/card.broken", "");
  expect_refusal("-o gpu.toml", "(card.cu(1): error: no); it must be of CUDA 12 or later");
  fs::remove_all(folder / "cuda");
  expect_refusal("-o gpu.toml", "install the CUDA toolkit or set CUDA_HOME, or fit saved measurements with --from");
}

TEST_F(Tune, GoesOnWithoutCountersAndSaysSoOnce) {
  const auto expect_warning = [&](const std::string& cause) {
    const Outcome outcome = tune("--save - --only start_code --only profiled");
    EXPECT_EQ(outcome.status, 0);
    EXPECT_THAT(outcome.err, HasSubstr(cause));
    EXPECT_EQ(std::ranges::count(outcome.err, '\n'), 1) << outcome.err;
    EXPECT_THAT(outcome.out, HasSubstr("ran,start_code ,"));
    EXPECT_THAT(outcome.out, Not(HasSubstr("cold")));
  };
  script("bin/ncu", "echo '==ERROR== ERR_NVGPUCTRPERM - no permission' >profiler.log; echo ran,cold,1,count");
  expect_warning("NVreg_RestrictProfilingToAdminUsers=0");
  fs::remove(folder / "bin/ncu");
  expect_warning("Nsight Compute is not installed");
}

TEST_F(Tune, LosesOnlyTheRowsOfAProgramThatFails) {
  folder.write("programs/pipes.broken", "");
  script("programs/wgmma", "echo whole,row,1,ns; printf cut,ro; echo 'wgmma.cu:9: illegal instruction' >&2; exit 1");
  script("programs/atomics", "echo a,b,nonsense,ns");
  script("bin/ncu", "echo '==ERROR== Unknown metric' >profiler.log; echo ran,cold,1,count; exit 3");
  const Outcome outcome = tune("--save - --only pipes --only wgmma --only atomics --only start_constants");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.out, testing::EndsWith("\nwhole,row,1,ns\nran,start_constants ,1,count\n"));
  EXPECT_THAT(outcome.err, HasSubstr("compiling pipes ended with status 2 (pipes.cu(1): error: no)"));
  EXPECT_THAT(outcome.err, HasSubstr("wgmma ended with status 1 (wgmma.cu:9: illegal instruction)"));
  EXPECT_THAT(outcome.err, HasSubstr("the rows of atomics were left out"));
  EXPECT_THAT(outcome.err, HasSubstr("start_constants under ncu ended with status 3 (==ERROR== Unknown metric)"));
  expect_refusal("-o gpu.toml --only pipes", "nothing was measured: compiling pipes", 1);
}

TEST_F(Tune, KeepsThePowerThatItMeasuredIfTracingFails) {
  const Outcome outcome = tune("--power --save -");
  EXPECT_THAT(outcome.out,
              testing::EndsWith("ran,power_core ,1,count\nran,power_memory ,1,count\nran,power_tensor ,1,count\n"));
  EXPECT_THAT(outcome.err, HasSubstr("tracing power_core ended with status 1"));
  expect_refusal("--power -o gpu.toml --only pipes", "cannot go with --only");
}

TEST_F(Tune, CleansUpWhenItIsToldToEnd) {
  folder.write("gpu.csv", "older");
  script("programs/pipes", "echo $$ >\"$FAKES/pid\"; kill -TERM $PPID; sleep 600");
  EXPECT_EQ(tune("--save gpu.csv --only pipes").status, 128 + SIGTERM);
  EXPECT_EQ(read_file(folder / "gpu.csv"), "older");
  EXPECT_NE(::kill(std::stoi(read_file(folder / "pid")), 0), 0);
}

TEST_F(Tune, RefusesBadUsageBeforeItMeasures) {
  script("cuda/bin/nvcc", "exit 9");
  folder.write("m.csv", "benchmark,case,value,unit\nother,row,1,ns\n");
  folder.write("base.toml", "sm.warps = 7\n");
  expect_refusal("", "needs -o FILE");
  expect_refusal("--from m.csv --save other.csv", "cannot go with --save or --only");
  expect_refusal("-o - --save -", "cannot both go to standard output");
  expect_refusal("-o gpu.toml --save ./gpu.toml", "is also the file for the measurements");
  expect_refusal("--from m.csv -o m.csv", "is also an input");
  expect_refusal("-o gpu.toml --base base.toml", "base.toml:1: sm.warps must be");
  expect_refusal("-o nowhere/gpu.toml", "cannot write");
  expect_refusal("-o gpu.toml --only pipse", "did you mean 'pipes'?");
  expect_refusal("-o gpu.toml --from absent.csv", "absent.csv: cannot read");
  expect_refusal("-o gpu.toml --from m.csv", "m.csv: no parameter follows from these measurements");
}

TEST(Programs, AreBuiltInUnderTheirOwnNames) {
  std::map<std::string, std::string> on_disk;
  for (const auto& entry : fs::directory_iterator(source_path("src/hardware/microbench"))) {
    if (entry.path().extension().string().starts_with(".cu")) on_disk[entry.path().filename()] = read_file(entry);
  }
  std::set<std::string> names;
  for (const tune::SourceFile& source : tune::microbenchmark_sources()) {
    EXPECT_TRUE(on_disk[source.name] == source.text) << source.name << ": list each program in programs.cpp";
    names.insert(source.name);
  }
  EXPECT_EQ(names.size(), on_disk.size());
  for (const tune::Program& program : tune::choose_programs({})) {
    EXPECT_TRUE(names.contains(std::string(program.name) + ".cu")) << program.name;
  }
}

TEST(Workspace, StopsAJobAtItsLimitAndRunsTheRest) {
  const std::vector<tune::Job> jobs{{{"/bin/sh", "-c", "sleep 600"}, std::chrono::milliseconds(20)},
                                    {{"/bin/sh", "-c", "echo $WORD"}, std::chrono::minutes(1), {"WORD=a b"}}};
  const std::vector<tune::JobResult> results = tune::Workspace().run_all(jobs, 1);
  EXPECT_EQ(results[0].failure, "was stopped after 0.02 s");
  EXPECT_EQ(results[1].failure, "");
  EXPECT_EQ(results[1].out, "a b\n");
}

}  // namespace
}  // namespace warpstack::test
