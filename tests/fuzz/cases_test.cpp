#include <gtest/gtest.h>

#include "fuzz/targets.hpp"
#include "support/paths.hpp"
#include "support/temp_dir.hpp"

namespace warpstack::test {
namespace {

/// The cases are what fuzzing starts from, and what it has found. The sanitizers judge them too.
TEST(FuzzCases, AreReadOrRefused) {
  for (const FuzzTarget& target : fuzz_targets()) {
    int cases = 0;
    for (const auto& file : std::filesystem::directory_iterator(source_path("tests/fuzz/cases") / target.name)) {
      EXPECT_NO_THROW(target.run(read_file(file))) << file.path();
      ++cases;
    }
    EXPECT_GT(cases, 0) << target.name;
  }
}

}  // namespace
}  // namespace warpstack::test
