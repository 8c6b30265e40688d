warpstack_part(findings USES warpstack_run)

# A kind of finding is a source file in one of these folders, which defines the function of its own name.
foreach(folder IN ITEMS of_kernels of_runs)
  file(GLOB kinds CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/${folder} ${folder}/*.cpp)
  list(TRANSFORM kinds REPLACE "(.+)\\.cpp" "WARPSTACK_KIND(\\1)\n")
  string(JOIN "" list ${kinds})
  file(CONFIGURE OUTPUT generated/kinds_${folder}.inc CONTENT "${list}")
endforeach()
target_include_directories(warpstack_findings PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
