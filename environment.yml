# All that building needs, for a machine on which you are not root. See docs/guides/installing.md.
name: warpstack
channels:
  - conda-forge
  - nodefaults
dependencies:
  - cxx-compiler
  - cmake>=3.22
  - ninja
  - git
  - python>=3.10
  - pip
  - cli11
  - fmt
  - libhwy
  - liblzma-devel
  - lz4-c
  - nlohmann_json
  - pugixml
  - tomlplusplus
  - xxhash
  - zstd
