warpstack_part(flash HOT USES warpstack_policies USES_PRIVATELY nlohmann_json::nlohmann_json third_party::pugixml)
warpstack_build_in(warpstack_flash ${PROJECT_SOURCE_DIR}/configs/flash built_in_profiles.inc)
warpstack_compile_quickly(profiles/hbfsim_profile.cpp)
