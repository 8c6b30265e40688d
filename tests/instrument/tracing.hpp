#pragma once

#include <gmock/gmock.h>

#include "kernels.hpp"
#include "support/program.hpp"
#include "trace/trace.hpp"

namespace warpstack::test {

/// Runs `warpstack trace` with the real injected library, in a program on the emulated driver.
class Tracing : public WithKernels {
 protected:
  void SetUp() override {
    WithKernels::SetUp();
    if (!std::filesystem::exists(built_path("driver_program"))) GTEST_SKIP() << "needs the headers of CUDA 13";
  }

  static std::string program(const std::string& steps, const char* name = "driver_program") {
    return fmt::format("{} {} {}", shell_word(built_path(name)), shell_word(built_path("kernels.cubin")), steps);
  }

  Outcome run(const std::string& arguments, const std::string& variables = "") {
    return run_shell(
        folder.path(),
        fmt::format(
            "LD_LIBRARY_PATH={} WARPSTACK_CUPTI=libcuda.so.1 WARPSTACK_CACHE={} {} warpstack trace -o run.wst {}",
            shell_word(built_path("")), shell_word(folder / ".cache"), variables, arguments));
  }
  Outcome trace(const std::string& steps, const std::string& options = "") {
    return run(options + " -- " + program(steps));
  }

  [[nodiscard]] trace::Trace result() const { return trace::Trace::open(folder / "run.wst"); }

  template <class Field>
  [[nodiscard]] auto of_kernels(Field field) const {
    std::vector<std::decay_t<std::invoke_result_t<Field, trace::Kernel>>> values;
    const trace::Trace recorded = result();
    for (const trace::Command& command : recorded.commands()) {
      if (const auto* kernel = std::get_if<trace::Kernel>(&command.action))
        values.push_back(std::invoke(field, *kernel));
    }
    return values;
  }
  [[nodiscard]] std::vector<std::uint64_t> ctas() const { return of_kernels(&trace::Kernel::traced_ctas); }

  /// Each kernel as `CTAS@STREAM<CTAS...`, with the kernels that its edges lead to.
  [[nodiscard]] std::vector<std::string> order() const {
    const trace::Trace recorded = result();
    std::vector<std::string> kernels;
    for (const trace::Command& command : recorded.commands()) {
      if (!std::holds_alternative<trace::Kernel>(command.action)) continue;
      kernels.push_back(fmt::format("{}@{}", std::get<trace::Kernel>(command.action).traced_ctas, command.stream));
      for (const std::uint64_t position : command.after) {
        const auto* earlier = std::get_if<trace::Kernel>(&recorded.commands()[position].action);
        if (earlier != nullptr) kernels.back() += fmt::format("<{}", earlier->traced_ctas);
      }
    }
    return kernels;
  }

  [[nodiscard]] std::vector<std::string> files() const {
    std::vector<std::string> names;
    for (const auto& entry : std::filesystem::directory_iterator(folder.path()))
      names.push_back(entry.path().filename());
    std::erase(names, ".cache");
    return names;
  }

  TempDir folder;
};

}  // namespace warpstack::test
