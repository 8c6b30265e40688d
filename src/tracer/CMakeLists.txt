warpstack_part(tracer EXCEPT cuda USES warpstack_instrument)

if(TARGET injected_library)
  set(package ${PROJECT_SOURCE_DIR}/python/warpstack)
  set(modules _injected _distributed _engines _fake_backend _fake_collectives _imports _installation _owners _probe
    _profiler _tensors)
  list(TRANSFORM modules REPLACE ".+" "${package}/\\0.py" OUTPUT_VARIABLE module_files)
  add_custom_command(OUTPUT python_hooks.inc DEPENDS ${module_files} ${package}/_loader.py BuildInPython.cmake VERBATIM
    COMMAND ${CMAKE_COMMAND} -DFOLDER=${package} "-DMODULES=${modules}" -DOUTPUT=python_hooks.inc
      -P ${CMAKE_CURRENT_SOURCE_DIR}/BuildInPython.cmake)
  add_custom_target(python_hooks DEPENDS python_hooks.inc)
  add_dependencies(injected_library python_hooks)
  add_dependencies(generated_sources python_hooks)
  target_include_directories(injected_library PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

  file(GLOB cuda_sources CONFIGURE_DEPENDS cuda/*.cpp)
  target_sources(injected_library PRIVATE ${cuda_sources})
  target_link_libraries(injected_library PRIVATE warpstack_tracer)
  set_target_properties(warpstack_tracer PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
endif()
