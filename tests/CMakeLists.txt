find_package(GTest REQUIRED)
warpstack_import_static(rapidcheck rapidcheck.h)

# Tests do little work of their own, so they are compiled for a quick build.
add_compile_options(-O0 -fno-lto)
# Stand-ins for C libraries spell their functions' types differently from their callers.
add_compile_options($<$<CXX_COMPILER_ID:Clang>:-fno-sanitize=function>)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(test_support STATIC ${support_sources})
target_include_directories(test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(test_support PUBLIC
  WARPSTACK_SOURCE_DIR="${PROJECT_SOURCE_DIR}" WARPSTACK_PROGRAM_DIR="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
target_link_libraries(test_support PUBLIC warpstack_trace GTest::gtest_main GTest::gmock third_party::rapidcheck)

# Makes the program <part>_tests from the folder of that name. Further arguments are libraries that it uses.
function(warpstack_tests part)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${part}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/tests/${part}/emulator/")
  if(NOT sources)
    return()
  endif()
  add_executable(${part}_tests ${sources})
  target_link_libraries(${part}_tests PRIVATE test_support ${ARGN})
  add_test(NAME ${part} COMMAND ${part}_tests)
  set_tests_properties(${part} PROPERTIES LABELS ${part} ENVIRONMENT "RC_PARAMS=seed=1")
endfunction()

warpstack_tests(base nlohmann_json::nlohmann_json)
warpstack_tests(engine warpstack_engine)
warpstack_tests(isa)
warpstack_tests(trace third_party::lzma third_party::zstd)
warpstack_tests(flash warpstack_flash)
warpstack_tests(hardware warpstack_hardware)
include(instrument/Tests.cmake)
include(executor/Tests.cmake)
warpstack_tests(live warpstack_live)
warpstack_tests(ptx warpstack_ptx)
add_dependencies(ptx_tests warpstack)
warpstack_tests(gpu warpstack_gpu)
warpstack_tests(power warpstack_power)
warpstack_tests(run warpstack_output nlohmann_json::nlohmann_json)
warpstack_tests(analysis warpstack_analysis nlohmann_json::nlohmann_json)
warpstack_tests(llm warpstack_llm)
warpstack_tests(tune warpstack_tune)
warpstack_tests(cli warpstack_cli nlohmann_json::nlohmann_json)
include(fuzz/Tests.cmake)
# Too slow for the sanitizers: scripts/test runs these on the release build.
warpstack_tests(long nlohmann_json::nlohmann_json)

# The longest start first, so that no core is left idle at the end.
set_tests_properties(cli gpu instrument long PROPERTIES COST 100)

add_subdirectory(${PROJECT_SOURCE_DIR}/studies/scheduler scheduler EXCLUDE_FROM_ALL)
add_dependencies(cli_tests warpstack scheduler)
add_dependencies(tune_tests warpstack)
add_dependencies(long_tests warpstack)
# These mostly wait for nvcc, so they run beside the others.
set_property(TEST long APPEND PROPERTY ENVIRONMENT GTEST_FILTER=-*Execute*)
add_test(NAME long_execute COMMAND long_tests --gtest_filter=*Execute*)
set_tests_properties(long_execute PROPERTIES LABELS long)
if(WARPSTACK_SANITIZE)
  set_target_properties(long_tests PROPERTIES EXCLUDE_FROM_ALL ON)
endif()

add_library(fake_nvml MODULE mocks/fake_nvml.cpp)
set_target_properties(fake_nvml PROPERTIES
  OUTPUT_NAME nvidia-ml SUFFIX .so.1 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/mocks)
add_dependencies(cli_tests fake_nvml)

add_library(fake_cuda MODULE mocks/fake_cuda.cpp)
set_target_properties(fake_cuda PROPERTIES
  OUTPUT_NAME cuda SUFFIX .so.1 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/mocks/driver)
add_dependencies(cli_tests fake_cuda)

# Python cannot load a library that is built with sanitizers.
if(WARPSTACK_PYTHON AND TARGET warpstack_runtime AND NOT WARPSTACK_SANITIZE)
  add_dependencies(long_tests warpstack_runtime)
  set(environment PYTHONPATH=${PROJECT_SOURCE_DIR}/python WARPSTACK_PROGRAM=$<TARGET_FILE:warpstack>
    WARPSTACK_NVCC=$<$<BOOL:${WARPSTACK_NVCC}>:${WARPSTACK_NVCC}> TRITON_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/triton)
  foreach(part IN ITEMS executor llm)
    add_test(NAME python_${part}
      COMMAND ${WARPSTACK_PYTHON} -B -m unittest discover --start-directory ${CMAKE_CURRENT_SOURCE_DIR}/python/${part})
    set_tests_properties(python_${part} PROPERTIES
      LABELS long ENVIRONMENT "${environment}" SKIP_REGULAR_EXPRESSION "No module named '(numpy|ml_dtypes)'")
  endforeach()
endif()
