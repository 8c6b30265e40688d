#include <gtest/gtest.h>

#include <regex>
#include <sstream>

#include "support/paths.hpp"
#include "support/program.hpp"
#include "support/temp_dir.hpp"

namespace warpstack::test {
namespace {

/// For each line that matches as a whole, the first group of the pattern.
std::vector<std::string> captures(const std::string& text, const char* pattern) {
  const std::regex expression(pattern);
  std::vector<std::string> found;
  std::istringstream lines(text);
  std::smatch match;
  for (std::string line; std::getline(lines, line);) {
    if (std::regex_match(line, match, expression)) found.push_back(match[1]);
  }
  return found;
}

/// Runs the `warpstack` commands of a text in order, as a reader would in the repository.
void expect_commands_to_work(const std::string& text, const TempDir& folder) {
  std::filesystem::create_directory_symlink(source_path("examples"), folder / "examples");
  const auto commands = captures(text, R"( *warpstack (.*))");
  EXPECT_FALSE(commands.empty());
  for (const std::string& arguments : commands) {
    if (arguments.ends_with("# needs a GPU")) continue;
    const Outcome outcome = run_shell(folder.path(), "warpstack " + arguments);
    // These name a program of the reader's. They must get as far as looking for it, or for the GPU.
    if (arguments.starts_with("trace ") || arguments.starts_with("rewrite ")) {
      EXPECT_TRUE(std::regex_search(
          outcome.err, std::regex("no such program|No such file|NVIDIA's driver|cannot find lib|launched no kernel")))
          << "warpstack " << arguments << '\n'
          << outcome.err;
      continue;
    }
    // Triton is optional.
    if (outcome.err.find("need Triton") != std::string::npos) continue;
    EXPECT_EQ(outcome.status, 0) << "warpstack " << arguments << '\n' << outcome.err;
  }
}

TEST(Examples, InEveryCommandsHelpWork) {
  const auto commands = captures(run_shell(".", "warpstack --help").out, "  ([a-z][a-z-]*)  .*");
  ASSERT_FALSE(commands.empty());
  for (const std::string& command : commands) {
    SCOPED_TRACE(command);
    expect_commands_to_work(run_shell(".", "warpstack " + command + " --help").out, TempDir());
  }
}

}  // namespace
}  // namespace warpstack::test
