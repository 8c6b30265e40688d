warpstack_part(cli USES warpstack_executor_launcher warpstack_analysis warpstack_flash warpstack_hardware USES_PRIVATELY CLI11::CLI11)
warpstack_compile_quickly(command_line.cpp)
target_compile_definitions(warpstack_cli PUBLIC WARPSTACK_VERSION="${PROJECT_VERSION}")
target_link_libraries(warpstack_cli PUBLIC warpstack_interop PRIVATE warpstack_live warpstack_ptx warpstack_tune warpstack_sweep)

add_executable(warpstack main.cpp)
target_link_libraries(warpstack PRIVATE warpstack_cli)
if(TARGET injected_library)
  add_dependencies(warpstack injected_library warpstack_runtime)
endif()
if(NOT WARPSTACK_SANITIZE)
  # libgcc stays shared, so that a plug-in's exception finds one unwinder.
  target_link_options(warpstack PRIVATE -static-libstdc++)
endif()
