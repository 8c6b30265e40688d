#include "base/output_file.hpp"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>
#include <deque>
#include <future>

#include "base/error.hpp"
#include "support/temp_dir.hpp"

namespace warpstack::test {
namespace {

namespace fs = std::filesystem;

void write_whole(const fs::path& path, std::string_view content) {
  OutputFile file(path);
  file.write(content);
  file.commit();
}

TEST(OutputFile, ReplacesItsTargetOnlyOnCommit) {
  TempDir folder;
  OutputFile file(folder.write("out", "old"));
  const std::string content(1'000'000, 'x');
  file.write(content);
  EXPECT_EQ(read_file(folder / "out"), "old");
  file.commit();
  EXPECT_TRUE(read_file(folder / "out") == content);
}

TEST(OutputFile, LeavesNothingWithoutACommit) {
  const TempDir folder;
  OutputFile(folder / "out").write("half");
  EXPECT_TRUE(fs::is_empty(folder.path()));
}

TEST(OutputFileDeathTest, LeavesNothingWhenInterrupted) {
  const TempDir folder;
  for (const int signal : {SIGINT, SIGTERM}) {
    const auto interrupt = [&] {
      const OutputFile file(folder / "out");
      std::raise(signal);
    };
    // A shell starts background jobs with SIGINT ignored.
    struct sigaction action {};
    ::sigaction(signal, nullptr, &action);
    if (action.sa_handler != SIG_IGN) {
      EXPECT_EXIT(interrupt(), testing::KilledBySignal(signal), "");
    }
    EXPECT_TRUE(fs::is_empty(folder.path()));
  }
}

TEST(OutputFileDeathTest, LeavesNothingWhenKilled) {
  const TempDir folder;
  const int unnamed = ::open(folder.path().c_str(), O_TMPFILE | O_WRONLY, 0600);
  if (unnamed < 0) GTEST_SKIP() << "needs a file system with unnamed files";
  ::close(unnamed);
  const auto kill = [&] {
    OutputFile closed(folder / "first");
    closed.close();
    OutputFile open(folder / "second");
    open.write(std::string(1'000'000, 'x'));
    std::raise(SIGKILL);
  };
  EXPECT_EXIT(kill(), testing::KilledBySignal(SIGKILL), "");
  EXPECT_TRUE(fs::is_empty(folder.path()));
}

TEST(OutputFile, MoreCanWaitForTheirCommitThanThereAreDescriptors) {
  const TempDir folder;
  rlimit usual{};
  ::getrlimit(RLIMIT_NOFILE, &usual);
  const rlimit few{40, usual.rlim_max};
  ::setrlimit(RLIMIT_NOFILE, &few);
  std::deque<OutputFile> files;
  for (int n = 0; n < 60; ++n) EXPECT_NO_THROW(files.emplace_back(folder / std::to_string(n)).close());
  ::setrlimit(RLIMIT_NOFILE, &usual);
  for (OutputFile& file : files) file.commit();
  EXPECT_EQ(std::distance(fs::directory_iterator(folder.path()), {}), 60);
}

TEST(OutputFile, KeepsThePermissionsOfWhatItReplaces) {
  TempDir folder;
  const fs::perms private_file = fs::perms::owner_read | fs::perms::owner_write;
  fs::permissions(folder.write("out", "old"), private_file);
  write_whole(folder / "out", "new");
  EXPECT_EQ(fs::status(folder / "out").permissions(), private_file);
}

TEST(OutputFile, WritesThroughASymbolicLink) {
  const TempDir folder;
  fs::create_symlink("real", folder / "link");
  write_whole(folder / "link", "new");
  EXPECT_TRUE(fs::is_symlink(folder / "link"));
  EXPECT_EQ(read_file(folder / "real"), "new");
}

TEST(OutputFile, WritesStraightToAFifo) {
  const TempDir folder;
  ASSERT_EQ(::mkfifo((folder / "pipe").c_str(), 0600), 0);
  auto received = std::async(std::launch::async, [&] { return read_file(folder / "pipe"); });
  write_whole(folder / "pipe", "through");
  EXPECT_EQ(received.get(), "through");
  EXPECT_TRUE(fs::is_fifo(folder / "pipe"));
}

TEST(OutputFile, RefusesAPlaceThatIsNotWritableAtOnce) {
  const TempDir folder;
  fs::create_symlink("loop", folder / "loop");
  EXPECT_THROW(OutputFile(folder / "absent/out"), InputError);
  EXPECT_THROW(OutputFile(folder / "loop"), InputError);
  EXPECT_THROW(OutputFile{folder.path()}, InputError);
}

TEST(OutputFile, KeepsTheOldFileWhenSpaceRunsOut) {
  TempDir folder;
  folder.write("out", "old");
  rlimit usual{};
  ::getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit four_bytes{4, usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  ::setrlimit(RLIMIT_FSIZE, &four_bytes);
  EXPECT_THROW(write_whole(folder / "out", "too long"), Failure);
  ::setrlimit(RLIMIT_FSIZE, &usual);
  std::signal(SIGXFSZ, handler);
  EXPECT_EQ(read_file(folder / "out"), "old");
}

}  // namespace
}  // namespace warpstack::test
