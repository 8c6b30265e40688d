set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
# conda has most libraries only in shared form.
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

# Pass -DCMAKE_INTERPROCEDURAL_OPTIMIZATION=OFF for quicker links while editing.
if(CMAKE_BUILD_TYPE STREQUAL "Release" AND NOT DEFINED CMAKE_INTERPROCEDURAL_OPTIMIZATION)
  include(CheckIPOSupported)
  check_ipo_supported(RESULT lto_works)
  set(CMAKE_INTERPROCEDURAL_OPTIMIZATION ${lto_works} CACHE BOOL "Optimise at link time")
endif()

add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # A unity build makes every source look like a header, and GCC 12 sees overlaps in std::string that are not there.
  add_compile_options(-Wno-subobject-linkage -Wno-restrict)
else()
  # Clang sees the insides of GCC 12's std::stable_sort as ours.
  add_compile_options(-Wno-deprecated-declarations)
endif()
if(WARPSTACK_WERROR)
  add_compile_options(-Werror)
endif()

if(WARPSTACK_SANITIZE)
  add_compile_options(-fsanitize=${WARPSTACK_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_compile_options(-g1)  # Line numbers are enough for a report, and quicker to compile.
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=${WARPSTACK_SANITIZE})
endif()

# The model counts lanes and sectors all the time, and every x86-64 processor since 2008 can do that in one step.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_compile_options(-mpopcnt)
endif()
