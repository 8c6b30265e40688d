# Writes the names that CUDA's headers declare, each as `WARPSTACK_NAME(...)`.
set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)

# Appends to `list` the `replacement` for each match of `pattern` in a header.
function(warpstack_find_names list header pattern replacement)
  file(READ ${WARPSTACK_CUDA_INCLUDE}/${header} text)
  string(REGEX MATCHALL "${pattern}" names "${text}")
  list(TRANSFORM names REPLACE "${pattern}" "WARPSTACK_NAME(${replacement})")
  set(${list} ${${list}} ${names} PARENT_SCOPE)
endfunction()

warpstack_find_names(errors driver_types.h "\n[ ,]+(cudaError[A-Za-z0-9]+) *= *[0-9]" "\\1")
warpstack_find_names(functions cuda_runtime_api.h "CUDARTAPI (cuda[A-Za-z0-9_]+)\\(" "\\1")
warpstack_find_names(functions cuda.h "CUDAAPI (cu[A-Za-z0-9_]+)\\(" "\\1")
warpstack_find_names(functions cuda.h "(cu[A-Za-z0-9]+_v[0-9])" "\\1")
warpstack_find_names(per_thread_functions cuda_runtime_api.h "_PTDS\\((cuda[A-Za-z0-9_]+)\\)" "\\1, \\1_ptds")
warpstack_find_names(per_thread_functions cuda_runtime_api.h "_PTSZ\\((cuda[A-Za-z0-9_]+)\\)" "\\1, \\1_ptsz")

foreach(list IN ITEMS errors functions per_thread_functions)
  list(REMOVE_DUPLICATES ${list})
  list(JOIN ${list} "\n" lines)
  file(CONFIGURE OUTPUT ${generated}/${list}.inc CONTENT "${lines}\n")
endforeach()
