warpstack_part(live EXCEPT cuda USES warpstack_instrument warpstack_flash warpstack_ptx USES_PRIVATELY third_party::xxhash)

# The functions that probes call are compiled for three numbers of registers, with the ring and with the model, and their machine code is built in.
find_program(WARPSTACK_NVCC nvcc HINTS ${PROJECT_SOURCE_DIR}/.venv/cuda ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES bin)
if(NOT WARPSTACK_NVCC)
  message(STATUS "nvcc was not found, so this build cannot emulate flash live")
endif()
file(GLOB device_sources CONFIGURE_DEPENDS device/* counters.hpp ../base/counters.hpp ../flash/fast/fast_model.hpp ../flash/layout.hpp ../flash/divisor.hpp)
foreach(build 24_0 64_0 96_0 24_1 64_1 96_1)
  string(REPLACE _ ";" choices ${build})
  list(POP_FRONT choices registers asks_host)
  set(cubin ${CMAKE_CURRENT_BINARY_DIR}/runtime_${build}.cubin)
  if(WARPSTACK_NVCC)
    # ptxas warns that the return address is not preserved, which is what runtime.cu asks for.
    add_custom_command(OUTPUT ${cubin} DEPENDS ${device_sources} VERBATIM
      COMMAND ${WARPSTACK_NVCC} -std=c++20 -arch=sm_90 --cubin --relocatable-device-code=true --maxrregcount=${registers}
        -DWARPSTACK_ASKS_HOST=${asks_host} --ptxas-options=--disable-warnings -I${PROJECT_SOURCE_DIR}/src -o ${cubin} ${CMAKE_CURRENT_SOURCE_DIR}/device/runtime.cu)
  else()
    add_custom_command(OUTPUT ${cubin} COMMAND ${CMAKE_COMMAND} -E touch ${cubin})
  endif()
  add_custom_command(OUTPUT runtime_${build}.inc DEPENDS ${cubin} ${CMAKE_CURRENT_SOURCE_DIR}/BuildInBytes.cmake VERBATIM
    COMMAND ${CMAKE_COMMAND} -DINPUT=${cubin} -DOUTPUT=runtime_${build}.inc -P ${CMAKE_CURRENT_SOURCE_DIR}/BuildInBytes.cmake)
  list(APPEND runtime_includes runtime_${build}.inc)
endforeach()
# These serve any GPU, so they are built in as PTX.
foreach(name runtime transfer)
  set(ptx ${CMAKE_CURRENT_BINARY_DIR}/${name}.ptx)
  if(WARPSTACK_NVCC)
    add_custom_command(OUTPUT ${ptx} DEPENDS ${device_sources} VERBATIM
      COMMAND ${WARPSTACK_NVCC} -std=c++20 -arch=compute_75 --ptx --relocatable-device-code=true
        -I${PROJECT_SOURCE_DIR}/src -o ${ptx} ${CMAKE_CURRENT_SOURCE_DIR}/device/${name}.cu)
  else()
    add_custom_command(OUTPUT ${ptx} COMMAND ${CMAKE_COMMAND} -E touch ${ptx})
  endif()
  add_custom_command(OUTPUT ${name}_ptx.inc DEPENDS ${ptx} ${CMAKE_CURRENT_SOURCE_DIR}/BuildInBytes.cmake VERBATIM
    COMMAND ${CMAKE_COMMAND} -DINPUT=${ptx} -DOUTPUT=${name}_ptx.inc -P ${CMAKE_CURRENT_SOURCE_DIR}/BuildInBytes.cmake)
  list(APPEND runtime_includes ${name}_ptx.inc)
endforeach()
add_custom_target(live_runtime DEPENDS ${runtime_includes})
add_dependencies(warpstack_live live_runtime)
add_dependencies(generated_sources live_runtime)
target_include_directories(warpstack_live PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

if(TARGET injected_library)
  file(GLOB cuda_sources CONFIGURE_DEPENDS cuda/*.cpp)
  add_library(live_in_library OBJECT ${cuda_sources})
  target_include_directories(live_in_library SYSTEM PRIVATE ${WARPSTACK_CUDA_INCLUDE} ${WARPSTACK_CUPTI_INCLUDE})
  target_include_directories(live_in_library PRIVATE ${PROJECT_SOURCE_DIR}/include)
  target_compile_options(live_in_library PRIVATE $<$<CONFIG:Release>:-O1>)
  target_link_libraries(live_in_library PUBLIC warpstack_live warpstack_tracer)
  target_link_libraries(injected_library PRIVATE live_in_library)
  set_target_properties(live_in_library warpstack_policies warpstack_flash warpstack_ptx warpstack_live PROPERTIES POSITION_INDEPENDENT_CODE ON)
  set_target_properties(warpstack_flash warpstack_ptx warpstack_live PROPERTIES CXX_VISIBILITY_PRESET hidden)
endif()
