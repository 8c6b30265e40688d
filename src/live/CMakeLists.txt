warpstack_part(live EXCEPT cuda USES warpstack_probe warpstack_flash)

# The functions that probes call are compiled for two numbers of registers, with the ring and with the model, and their machine code is built in.
find_program(WARPSTACK_NVCC nvcc HINTS ${PROJECT_SOURCE_DIR}/.venv/cuda ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES bin)
if(NOT WARPSTACK_NVCC)
  message(STATUS "nvcc was not found, so this build cannot emulate flash live")
endif()
file(GLOB device_sources CONFIGURE_DEPENDS device/* ../flash/fast/*.hpp ../flash/layout.hpp)
foreach(build 24_0 64_0 24_1 64_1)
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
endforeach()
add_custom_target(live_runtime DEPENDS runtime_24_0.inc runtime_64_0.inc runtime_24_1.inc runtime_64_1.inc)
add_dependencies(warpstack_live live_runtime)
add_dependencies(generated_sources live_runtime)
target_include_directories(warpstack_live PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

if(TARGET probe_library)
  file(GLOB cuda_sources CONFIGURE_DEPENDS cuda/*.cpp)
  add_library(live_in_library OBJECT ${cuda_sources})
  target_include_directories(live_in_library SYSTEM PRIVATE ${WARPSTACK_CUDA_INCLUDE} ${WARPSTACK_CUPTI_INCLUDE})
  target_include_directories(live_in_library PRIVATE ${PROJECT_SOURCE_DIR}/include)
  target_compile_options(live_in_library PRIVATE $<$<CONFIG:Release>:-O1>)
  target_link_libraries(live_in_library PUBLIC warpstack_live)
  target_link_libraries(probe_library PRIVATE live_in_library)
  set_target_properties(live_in_library warpstack_flash warpstack_live PROPERTIES POSITION_INDEPENDENT_CODE ON)
  set_target_properties(warpstack_flash warpstack_live PROPERTIES CXX_VISIBILITY_PRESET hidden)
endif()
