#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace warpstack::instrument {

/// Throws InputError if the command's program does not exist.
void require_program(const std::vector<std::string>& command);

/// One of the libraries that we load into programs. Throws Failure if this installation lacks it.
std::filesystem::path installed_library(std::string_view name);

/// A command that is to run with the injected library in each of its processes.
class InstrumentedProgram {
 public:
  /// Throws InputError if there is no such program.
  explicit InstrumentedProgram(std::vector<std::string> command);

  /// Throws Failure if this installation lacks the library.
  static std::filesystem::path find_library();
  /// Throws Failure for what would keep the library from working.
  void check_machine();
  /// `variables` are `NAME=VALUE`. Returns the program's status, or 128 plus the signal that ended it.
  /// With `divert_output`, its standard output goes to standard error.
  [[nodiscard]] int run(std::vector<std::string> variables, bool divert_output = false) const;

 private:
  std::vector<std::string> command_;
  std::filesystem::path library_;
  std::filesystem::path disassembler_;
};

}  // namespace warpstack::instrument
