warpstack_part(base
  USES third_party::fmt Threads::Threads
  USES_PRIVATELY Iconv::Iconv third_party::toml nlohmann_json::nlohmann_json)
warpstack_compile_quickly(toml_values.cpp)
