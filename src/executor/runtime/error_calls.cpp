// The runtime's functions about errors.

#include "executor/runtime/runtime.hpp"

namespace warpstack::executor::runtime {

extern "C" {

cudaError_t cudaPeekAtLastError() {
  call([](Runtime&) {});
  return last_error();
}

cudaError_t cudaGetLastError() {
  cudaPeekAtLastError();
  return std::exchange(last_error(), cudaSuccess);
}

const char* cudaGetErrorName(cudaError_t error) {
  switch (error) {
#define WARPSTACK_NAME(name) \
  case name:                 \
    return #name;
    WARPSTACK_NAME(cudaSuccess)
#include "errors.inc"
#undef WARPSTACK_NAME
  }
  return "unknown error";
}

const char* cudaGetErrorString(cudaError_t error) {
  return error == cudaSuccess ? "no error" : cudaGetErrorName(error);
}

}  // extern "C"
}  // namespace warpstack::executor::runtime
