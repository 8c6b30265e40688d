# Third-party code is header-only or static, so that a build can be copied to a GPU host or a cluster node.
find_package(Threads REQUIRED)
find_package(Iconv REQUIRED)

# One message names all that is missing, since `pip install` can only be run again from the start.
set(missing "")
foreach(package IN ITEMS fmt CLI11 nlohmann_json)
  find_package(${package} QUIET)
  if(NOT ${package}_FOUND)
    list(APPEND missing ${package})
  endif()
endforeach()
foreach(header IN ITEMS zstd.h lz4.h lzma.h xxhash.h pugixml.hpp hwy/highway.h)
  get_filename_component(name ${header} NAME_WE)
  find_path(${name}_INCLUDE_DIR ${header})
  if(NOT ${name}_INCLUDE_DIR)
    list(APPEND missing ${name})
  endif()
endforeach()
if(missing)
  list(JOIN missing ", " missing)
  message(FATAL_ERROR "These libraries are missing: ${missing}. On Debian or Ubuntu, run\n"
    "  apt-get install libcli11-dev libfmt-dev nlohmann-json3-dev liblzma-dev libxxhash-dev libzstd-dev liblz4-dev "
    "libpugixml-dev libhwy-dev libjs-chart.js\nWithout root, use environment.yml. See docs/guides/installing.md.")
endif()

# NVIDIA's Python packages, which a build by pip brings along, hold what the probe needs of CUDA.
find_path(WARPSTACK_CUDA_PACKAGES nvidia/cu13/include/cuda.h NO_CMAKE_SYSTEM_PATH NO_SYSTEM_ENVIRONMENT_PATH)
if(WARPSTACK_CUDA_PACKAGES)
  list(PREPEND CMAKE_PREFIX_PATH ${WARPSTACK_CUDA_PACKAGES}/nvidia/cu13)
endif()

# Distributions ship fmt as a shared library only. A debug build stays on its machine, and compiles faster with that.
add_library(third_party::fmt INTERFACE IMPORTED GLOBAL)
target_link_libraries(third_party::fmt INTERFACE $<IF:$<CONFIG:Debug>,fmt::fmt,fmt::fmt-header-only>)
if(fmt_VERSION VERSION_GREATER_EQUAL 11)
  # fmt::join has moved there.
  target_compile_options(third_party::fmt INTERFACE "SHELL:-include fmt/ranges.h")
endif()

function(warpstack_import_static name header)
  find_path(${name}_INCLUDE_DIR ${header} REQUIRED)
  find_library(${name}_LIBRARY NAMES lib${name}.a ${name} REQUIRED)
  add_library(third_party::${name} UNKNOWN IMPORTED GLOBAL)
  set_target_properties(third_party::${name} PROPERTIES
    IMPORTED_LOCATION ${${name}_LIBRARY} INTERFACE_INCLUDE_DIRECTORIES ${${name}_INCLUDE_DIR})
endfunction()

warpstack_import_static(zstd zstd.h)
warpstack_import_static(lz4 lz4.h)
warpstack_import_static(lzma lzma.h)
warpstack_import_static(xxhash xxhash.h)
warpstack_import_static(pugixml pugixml.hpp)

# Only Highway's headers are used, for one kind of vector: on x86-64, that of processors since 2013.
add_library(third_party::highway INTERFACE IMPORTED GLOBAL)
set_target_properties(third_party::highway PROPERTIES INTERFACE_INCLUDE_DIRECTORIES ${highway_INCLUDE_DIR})
target_compile_definitions(third_party::highway INTERFACE HWY_IS_DEBUG_BUILD=0 HWY_DISABLE_PCLMUL_AES)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  target_compile_options(third_party::highway INTERFACE -mavx2 -mfma -mf16c -mbmi -mbmi2)
endif()

# toml++'s own package file asks for the shared library.
find_path(toml_INCLUDE_DIR toml++/toml.h)
if(NOT toml_INCLUDE_DIR)
  # Not every release packages it. This is version 3.4.0, of which only the headers are used.
  include(FetchContent)
  FetchContent_Declare(toml
    GIT_REPOSITORY https://github.com/marzer/tomlplusplus.git
    GIT_TAG 30172438cee64926dc41fdd9c11fb3ba5b2ba9de
    SOURCE_SUBDIR include)
  FetchContent_MakeAvailable(toml)
  set(toml_INCLUDE_DIR ${toml_SOURCE_DIR}/include CACHE PATH "Holds toml++/toml.h" FORCE)
endif()
add_library(third_party::toml INTERFACE IMPORTED GLOBAL)
set_target_properties(third_party::toml PROPERTIES INTERFACE_INCLUDE_DIRECTORIES ${toml_INCLUDE_DIR})
