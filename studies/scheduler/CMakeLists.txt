# cmake -S studies/scheduler -B scheduler-build && cmake --build scheduler-build
cmake_minimum_required(VERSION 3.22)
project(scheduler LANGUAGES CXX)

# An installed warpstack, or else the one in this repository.
if(NOT TARGET warpstack::warpstack)
  find_package(warpstack QUIET)
endif()
if(NOT TARGET warpstack::warpstack)
  add_subdirectory(../.. warpstack EXCLUDE_FROM_ALL)
endif()

add_executable(scheduler scheduler.cpp)
target_link_libraries(scheduler PRIVATE warpstack::warpstack)
