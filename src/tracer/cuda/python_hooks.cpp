#include "tracer/cuda/python_hooks.hpp"

#include <dlfcn.h>

#include <string>
#include <string_view>

namespace warpstack::tracer {
namespace {

using namespace std::string_view_literals;

/// A Python program that defines `load` and calls it with the text of each module.
constexpr std::string_view python_program =
#include "python_hooks.inc"
    ;

template <class Function>
Function* of_python(const char* name) {
  return reinterpret_cast<Function*>(::dlsym(RTLD_DEFAULT, name));
}

int run_python_program(void* /*unused*/) {
  // With a namespace of its own, it neither changes nor depends on the program's `__main__`.
  const std::string statement =
      "(lambda b: b.exec(b.bytes.fromhex('" + std::string(python_program) + "'), {}))(__import__('builtins'))";
  of_python<int(const char*, void*)>("PyRun_SimpleStringFlags")(statement.c_str(), nullptr);
  return 0;
}

}  // namespace

void inject_python_hooks() {
  auto* const is_running = of_python<int()>("Py_IsInitialized");
  auto* const call_soon = of_python<int(int (*)(void*), void*)>("Py_AddPendingCall");
  if (is_running != nullptr && call_soon != nullptr && is_running() != 0) call_soon(run_python_program, nullptr);
}

}  // namespace warpstack::tracer
