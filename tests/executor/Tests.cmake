# The programs that are compared with a card are compiled and run by tests/long/execute_test.cpp.
warpstack_tests(executor host_executor)
set(cubin ${CMAKE_CURRENT_BINARY_DIR}/executor_kernels.cubin)
target_compile_definitions(executor_tests PRIVATE WARPSTACK_EXECUTOR_KERNELS="${cubin}")
if(WARPSTACK_NVCC)
  set(source ${CMAKE_CURRENT_LIST_DIR}/kernels.cu)
  add_custom_command(OUTPUT ${cubin} DEPENDS ${source} VERBATIM
    COMMAND ${WARPSTACK_NVCC} -gencode arch=compute_90a,code=sm_90a --cubin --generate-line-info -o ${cubin} ${source})
  add_custom_target(executor_kernels DEPENDS ${cubin})
  add_dependencies(executor_tests executor_kernels)
endif()
