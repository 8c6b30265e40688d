# What the command line needs. The rest runs inside users' programs.
warpstack_part(executor_launcher FOLDER launcher USES warpstack_tracer USES_PRIVATELY nlohmann_json::nlohmann_json)
warpstack_compile_quickly(launcher/device_properties.cpp)

warpstack_part(executor HOT EXCEPT "(launcher|runtime)" USES warpstack_executor_launcher third_party::highway)
# Results must not depend on whether the compiler fuses operations, and no instruction looks at errno or traps.
target_compile_options(warpstack_executor PRIVATE -ffp-contract=off -fno-math-errno -fno-trapping-math -fno-strict-aliasing)
set_target_properties(warpstack_executor warpstack_executor_launcher warpstack_tracer warpstack_instrument
  warpstack_trace warpstack_isa warpstack_base PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)

# The library that stands in for CUDA's runtime, and that the Python package loads.
if(NOT TARGET injected_library)
  return()
endif()
include(runtime/Names.cmake)
file(GLOB runtime_sources CONFIGURE_DEPENDS runtime/*.cpp)
add_library(warpstack_runtime SHARED ${runtime_sources} ../tracer/cuda/nvtx.cpp)
target_include_directories(warpstack_runtime PRIVATE ${generated})
target_compile_options(warpstack_runtime PRIVATE -Wno-deprecated-declarations)
target_link_libraries(warpstack_runtime PRIVATE warpstack_executor)
warpstack_loaded_library(warpstack_runtime runtime/exports.map)
warpstack_compile_quickly(runtime/unsupported.cpp)
if(WARPSTACK_SANITIZE)
  # Users' programs could not load it.
  set_target_properties(warpstack_runtime PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
