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

/// The text inside the page's blocks that are fenced as `language`.
std::string fenced(const std::string& page, const std::string& language) {
  const std::string fence = "```" + language + '\n';
  std::string inside;
  for (std::size_t at = page.find(fence); at != std::string::npos; at = page.find(fence, at)) {
    at += fence.size();
    inside += page.substr(at, page.find("```", at) - at);
  }
  return inside;
}

/// Runs the `warpstack` commands of a text in order, as a reader would in the repository.
void expect_commands_to_work(const std::string& text, const TempDir& folder) {
  std::filesystem::create_directory_symlink(source_path("examples"), folder / "examples");
  const auto commands = captures(text, R"( *(?:\$ )?(?:scripts/run|(?:build/bin/)?warpstack) (.*))");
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
    EXPECT_EQ(outcome.status, 0) << "warpstack " << arguments << '\n' << outcome.err;
  }
}

/// A page's TOML is saved as my-gpu.toml for its commands.
TEST(Examples, InTheManualWork) {
  for (const char* name :
       {"README.md", "examples/README.md", "docs/simulating.md", "docs/machines.md", "docs/correlating.md",
        "docs/reports.md", "docs/tuning.md", "docs/power.md", "docs/flash-tier.md", "docs/sweeps.md",
        "docs/sampling.md", "docs/large-models.md", "docs/migrating.md", "docs/installing.md", "docs/checkpoints.md"}) {
    SCOPED_TRACE(name);
    const std::string page = read_file(source_path(name));
    TempDir folder;
    folder.write("my-gpu.toml", fenced(page, "toml"));
    expect_commands_to_work(fenced(page, "sh") + fenced(page, "bash") + fenced(page, "console"), folder);
  }
}

/// A pinned trace and machine with a stored result. A change to the model must bring it up to date.
TEST(Examples, TheFirstPrintsWhatTheReadmeShows) {
  const std::string page = read_file(source_path("README.md"));
  const std::string arguments = captures(page, "scripts/run (.*)").at(0);
  EXPECT_EQ(run_shell(source_path("."), "warpstack " + arguments).out, fenced(page, "text"));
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
