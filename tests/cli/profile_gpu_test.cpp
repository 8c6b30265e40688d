// Which card `profile --power` measures on a host with four.
#include "command_test.hpp"
#include "support/paths.hpp"

namespace warpstack::test {
namespace {

using testing::HasSubstr;
using testing::Not;

class FourGpus : public CommandTest {
 protected:
  /// `driver` is a folder of the mocks, with CUDA's driver or with none that loads.
  std::string messages_of(const std::string& variables, const std::string& rest, const std::string& driver = "") {
    folder.write("libcuda.so.1", "not a library");
    const std::string mocks = WARPSTACK_PROGRAM_DIR "/../mocks";
    const std::string libraries = mocks + ':' + (driver.empty() ? "." : mocks + '/' + driver);
    return shell("rm -f *.busy; unset CUDA_VISIBLE_DEVICES; FAKE_NVML_GPUS=4 LD_LIBRARY_PATH=" + shell_word(libraries) +
                 ' ' + variables + " warpstack profile --power -o loop.csv " + rest)
        .err;
  }
};

TEST_F(FourGpus, TheDriverSaysWhichCardIsVisible) {
  EXPECT_THAT(messages_of("FAKE_CUDA='13000 90 3' CUDA_VISIBLE_DEVICES=MIG-5c89", "-- true", "driver"),
              HasSubstr("GPU 3 drew"));
  EXPECT_THAT(read_file(folder / "loop.csv"), HasSubstr("Fake H400"));
}

TEST_F(FourGpus, WithoutADriverTheVariableDoes) {
  for (const char* visible : {"2", "2,0", "GPU-2a0f51c2-7d1e", "GPU-2a", "2,9,1"}) {
    EXPECT_THAT(messages_of(std::string("CUDA_VISIBLE_DEVICES=") + visible, "-- true"), HasSubstr("GPU 2 drew"))
        << visible;
  }
  EXPECT_THAT(messages_of("CUDA_VISIBLE_DEVICES=", "-- true"), HasSubstr("names no GPU"));
  EXPECT_THAT(messages_of("CUDA_VISIBLE_DEVICES=2", "--device 1 -- true"), HasSubstr("GPU 1 drew"));
}

TEST_F(FourGpus, OfSeveralItIsTheOneThatGetsAProcess) {
  const std::string one = messages_of("", "-- sh -c 'touch gpu-1.busy; sleep 0.3'");
  EXPECT_THAT(one, testing::AllOf(HasSubstr("GPU 1 drew"), Not(HasSubstr("--device"))));
  EXPECT_THAT(messages_of("", "-- sh -c 'touch gpu-0.busy gpu-3.busy; sleep 0.3'"),
              HasSubstr("GPUs 0, 3 came into use"));
  EXPECT_THAT(messages_of("", "-- true"), HasSubstr("this is of CUDA's first, GPU 0"));
}

}  // namespace
}  // namespace warpstack::test
