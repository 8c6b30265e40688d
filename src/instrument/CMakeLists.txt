warpstack_part(instrument EXCEPT cuda USES warpstack_trace ${CMAKE_DL_LIBS})

# The library that is loaded into instrumented programs. It needs CUDA's headers, but none of its libraries.
find_path(WARPSTACK_CUDA_INCLUDE cuda.h
  HINTS ${PROJECT_SOURCE_DIR}/.venv/cuda ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES include)
find_path(WARPSTACK_CUPTI_INCLUDE cupti.h
  HINTS ${WARPSTACK_CUDA_INCLUDE} ${WARPSTACK_CUDA_INCLUDE}/../extras/CUPTI/include)
if(WARPSTACK_CUDA_INCLUDE)
  file(STRINGS ${WARPSTACK_CUDA_INCLUDE}/cuda.h is_cuda_13 REGEX "^#define CUDA_VERSION 13[0-9][0-9][0-9]")
endif()
if(NOT is_cuda_13 OR NOT WARPSTACK_CUPTI_INCLUDE)
  message(STATUS "The headers of CUDA 13 and CUPTI were not found, so this build cannot record traces")
  unset(WARPSTACK_CUDA_INCLUDE CACHE)
  unset(WARPSTACK_CUPTI_INCLUDE CACHE)
  return()
endif()

# For a library that lives in users' programs. It shows them only what the file `exports` names.
function(warpstack_loaded_library target exports)
  set_target_properties(${target} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/${exports})
  target_include_directories(${target} SYSTEM PRIVATE ${WARPSTACK_CUDA_INCLUDE})
  target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O1>)
  target_link_options(${target} PRIVATE
    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/${exports} LINKER:-z,nodelete LINKER:-Bsymbolic)
  if(NOT WARPSTACK_SANITIZE)
    target_link_options(${target} PRIVATE -static-libstdc++ -static-libgcc LINKER:--no-undefined)
  endif()
endfunction()

file(GLOB cuda_sources CONFIGURE_DEPENDS cuda/*.cpp)
add_library(injected_library SHARED ${cuda_sources})
set_target_properties(injected_library PROPERTIES OUTPUT_NAME warpstack_probe)
target_include_directories(injected_library SYSTEM PRIVATE ${WARPSTACK_CUPTI_INCLUDE})
target_compile_definitions(injected_library PRIVATE WARPSTACK_CUDA_ROOT="${WARPSTACK_CUDA_INCLUDE}/..")
target_link_libraries(injected_library PRIVATE warpstack_instrument)
warpstack_loaded_library(injected_library cuda/exports.map)
set_target_properties(warpstack_base warpstack_isa warpstack_trace warpstack_instrument PROPERTIES
  POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
