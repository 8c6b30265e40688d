warpstack_part(analysis USES warpstack_output warpstack_hardware USES_PRIVATELY nlohmann_json::nlohmann_json)
warpstack_compile_quickly(read/json_files.cpp report/live_page.cpp)

# Reports carry their chart library. Some systems package only version 2, and there everything but `report` still works.
find_file(WARPSTACK_CHART_JS chart.min.js PATHS /usr/share /usr/local/share PATH_SUFFIXES javascript/chart.js
  DOC "chart.min.js of Chart.js 3")
if(WARPSTACK_CHART_JS)
  set(chart_library ${WARPSTACK_CHART_JS})
else()
  message(WARNING "Chart.js 3 was not found, so `warpstack report` will not work. Set WARPSTACK_CHART_JS.")
endif()
set(page ${CMAKE_CURRENT_SOURCE_DIR}/report/page)
warpstack_build_in(warpstack_analysis ${page} page_files.inc ${page}/*.js ${page}/*.css ${chart_library})
