# Puts the program into a wheel, to be installed in the environment's bin, lib and share as `cmake --install` would.
cmake_minimum_required(VERSION 3.22)
project(warpstack_wheel LANGUAGES NONE)

set(WARPSTACK_BUILT "" CACHE PATH "A finished build to take the program from, in place of compiling it")
if(NOT WARPSTACK_BUILT)
  set(WARPSTACK_BUILT ${PROJECT_BINARY_DIR}/program)
  set(CMAKE_UNITY_BUILD ON)
  set(CMAKE_UNITY_BUILD_BATCH_SIZE 16)
  enable_language(CXX)
  add_subdirectory(.. program EXCLUDE_FROM_ALL)
  add_custom_target(program_for_wheel ALL DEPENDS warpstack)
endif()

install(CODE "execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND \"${CMAKE_COMMAND}\"
  --install \"${WARPSTACK_BUILT}\" --component program --strip --prefix \"${SKBUILD_DATA_DIR}\")")
