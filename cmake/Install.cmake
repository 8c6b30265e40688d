# The component `program` is what a wheel holds too. The program finds the probe and the examples from its own place, so
# these folders are fixed and the whole can be moved.
install(TARGETS warpstack RUNTIME DESTINATION bin COMPONENT program)
if(TARGET injected_library)
  install(TARGETS injected_library warpstack_runtime LIBRARY DESTINATION lib COMPONENT program)
  install(FILES include/warpstack/live.h DESTINATION include/warpstack COMPONENT program)
  install(FILES include/hbfsim/api.h DESTINATION include/hbfsim COMPONENT program)
endif()
install(FILES ${policy_header} DESTINATION include/warpstack COMPONENT program)
foreach(part IN LISTS plugin_parts)
  install(DIRECTORY src/${part} DESTINATION include/warpstack/parts COMPONENT program FILES_MATCHING PATTERN *.hpp)
endforeach()
file(GLOB_RECURSE examples CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} examples/*)
list(FILTER examples EXCLUDE REGEX __pycache__)
foreach(example IN LISTS examples)
  # Some are links to other parts of the repository.
  file(REAL_PATH ${example} content)
  cmake_path(GET example PARENT_PATH folder)
  cmake_path(GET example FILENAME name)
  install(FILES ${content} DESTINATION share/warpstack/${folder} RENAME ${name} COMPONENT program)
endforeach()
install(DIRECTORY docs DESTINATION share/doc/warpstack COMPONENT program)
install(FILES README.md CHANGELOG.md LICENSE DESTINATION share/doc/warpstack COMPONENT program)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/warpstack)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/examples ${PROJECT_BINARY_DIR}/share/warpstack/examples SYMBOLIC)
# `warpstack llm` runs the Python package from here, whichever Python it uses.
install(DIRECTORY python/warpstack DESTINATION share/warpstack/python COMPONENT program
  FILES_MATCHING PATTERN *.py PATTERN __pycache__ EXCLUDE)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/python ${PROJECT_BINARY_DIR}/share/warpstack/python SYMBOLIC)

# The component `library` is for find_package. Each part comes before those that it uses.
set(library_parts output findings run power gpu gpu_node gpu_collective gpu_copy gpu_tier gpu_sm gpu_load_store gpu_dispatch
  gpu_sync gpu_noc gpu_cache gpu_dram gpu_decode gpu_config engine flash trace isa policies base)
install(FILES include/warpstack/warpstack.hpp ${policy_header} DESTINATION include/warpstack COMPONENT library)
install(FILES cmake/plugin_symbols.list DESTINATION lib/warpstack COMPONENT library)
foreach(part IN LISTS library_parts)
  install(TARGETS warpstack_${part} ARCHIVE DESTINATION lib/warpstack COMPONENT library)
  if(EXISTS ${PROJECT_SOURCE_DIR}/src/${part})
    install(DIRECTORY src/${part} DESTINATION include/warpstack/parts COMPONENT library FILES_MATCHING PATTERN *.hpp)
  endif()
endforeach()

include(CMakePackageConfigHelpers)
set(package ${PROJECT_BINARY_DIR}/package)
set(c_libraries ${zstd_LIBRARY} ${lz4_LIBRARY} ${lzma_LIBRARY} ${xxhash_LIBRARY} ${pugixml_LIBRARY})
configure_package_config_file(cmake/warpstackConfig.cmake.in ${package}/warpstackConfig.cmake
  INSTALL_DESTINATION lib/cmake/warpstack)
write_basic_package_version_file(${package}/warpstackConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(DIRECTORY ${package}/ DESTINATION lib/cmake/warpstack COMPONENT library)
