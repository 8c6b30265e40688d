warpstack_part(llm USES warpstack_output USES_PRIVATELY nlohmann_json::nlohmann_json)
warpstack_compile_quickly(model.cpp)
set(models ${PROJECT_SOURCE_DIR}/configs/llm)
warpstack_build_in(warpstack_llm ${models} models.inc ${models}/*.json)
