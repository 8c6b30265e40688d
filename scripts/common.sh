# shellcheck shell=bash
# Set-up and building, shared by the scripts in this folder.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

# Each entry is PACKAGE:PROOF, where PROOF is a program, a header or a path that shows the package's content to be present.
build_needs=(
  g++:c++ cmake:cmake ninja-build:ninja
  libcli11-dev:CLI/CLI.hpp libfmt-dev:fmt/core.h libtomlplusplus-dev:toml++/toml.h
  nlohmann-json3-dev:nlohmann/json.hpp liblzma-dev:lzma.h libxxhash-dev:xxhash.h libzstd-dev:zstd.h
  libpugixml-dev:pugixml.hpp libhwy-dev:hwy/highway.h
  liblz4-dev:lz4.h libjs-chart.js:/usr/share/javascript/chart.js
)
# shellcheck disable=SC2034 # For the scripts that read this file.
test_needs=(
  "${build_needs[@]}"
  libgtest-dev:gtest/gtest.h libgmock-dev:gmock/gmock.h librapidcheck-dev:rapidcheck.h xz-utils:xz
)

say() { echo "warpstack: $*" >&2; }

# Runs a command and shows its output only if it fails.
quietly() {
  local output
  if ! output=$("$@" 2>&1 </dev/null); then
    echo "$output" >&2
    say "this failed: $*"
    return 1
  fi
}

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

is_present() {
  local prefix
  if [[ $1 == /* ]]; then
    [[ -e $1 ]]
    return
  fi
  if [[ $1 != *.h && $1 != *.hpp ]]; then
    command -v "$1" >/dev/null
    return
  fi
  for prefix in /usr /usr/local "${CONDA_PREFIX:-/usr}" "$root"/build/_deps/*-src; do
    if [[ -e $prefix/include/$1 ]]; then return 0; fi
  done
  return 1
}

apt_install() {
  if ! command -v apt-get >/dev/null || { ((EUID != 0)) && ! command -v sudo >/dev/null; }; then
    say "cannot install without apt-get and root or sudo; please install: $*"
    return 1
  fi
  say "installing $*"
  # One broken source does not matter as long as the others have the packages.
  quietly as_root apt-get update || true
  local package packages=()
  for package in "$@"; do
    if [[ $package == libtomlplusplus-dev ]] && ! apt-cache show "$package" &>/dev/null; then
      packages+=(git ca-certificates) # With these, CMake fetches it.
    else
      packages+=("$package")
    fi
  done
  quietly as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install --yes --no-install-recommends -o DPkg::Lock::Timeout=300 "${packages[@]}"
}

# Installs those of the PACKAGE:PROOF entries that are missing.
install_missing() {
  local need missing=()
  for need in "$@"; do
    is_present "${need#*:}" || missing+=("${need%%:*}")
  done
  if ((${#missing[@]} > 0)); then apt_install "${missing[@]}"; fi
}

# Installs Python packages into .venv.
pip_install() {
  if [[ ! -x $root/.venv/bin/pip ]]; then
    python3 -c 'import ensurepip' 2>/dev/null || apt_install python3-venv
    quietly python3 -m venv "$root/.venv"
  fi
  quietly "$root/.venv/bin/pip" install "$@"
}

# install_cuda PROOF PACKAGE...
# Takes parts of CUDA 13 from NVIDIA's Python packages, unless the toolkit has the file PROOF. CMake finds them through
# the link .venv/cuda.
install_cuda() {
  local toolkit=${CUDA_HOME:-/usr/local/cuda}
  if [[ -e $root/.venv/cuda/$1 ]]; then return; fi
  if [[ -e $toolkit/$1 ]] && grep -qs '^#define CUDA_VERSION 13' "$toolkit/include/cuda.h"; then return; fi
  say "installing ${*:2}"
  pip_install "${@:2}"
  ln -sfn "$(cd "$root/.venv" && echo lib/python*/site-packages/nvidia/cu13)" "$root/.venv/cuda"
}

# What recording a trace needs, apart from a GPU.
install_tracing_needs() {
  install_cuda include/cuda.h nvidia-cuda-{runtime,crt,cupti}'==13.0.*' 'nvidia-nvtx==13.0.*'
  install_cuda bin/nvdisasm 'nvidia-cuda-nvdisasm>=13,<14'
  PATH=$PATH:$root/.venv/cuda/bin
}

# The live emulator has device code of its own.
install_nvcc() {
  install_cuda bin/nvcc nvidia-{cuda-nvcc,cuda-crt,cuda-runtime,cuda-cccl,nvvm}'==13.0.*'
  # A build that was configured without it must look again.
  if grep -qs WARPSTACK_NVCC-NOTFOUND "$root/build/CMakeCache.txt"; then touch "$root/build/CMakeCache.txt"; fi
}

# `warpstack llm` has Triton compile its kernels, and runs them on the executor.
install_llm_needs() {
  install_tracing_needs
  if compgen -G "$root/.venv/lib/python*/site-packages/triton-3.6.*" >/dev/null &&
    compgen -G "$root/.venv/lib/python*/site-packages/numpy-*" >/dev/null; then return; fi
  say "installing Triton and NumPy"
  pip_install --only-binary :all: numpy triton==3.6.0
}

# LLVM 22 lints, and compiles under sanitizers, in half the time of older tools. Where it is not packaged, those serve.
install_llvm() {
  install_missing clang-22:clang++-22 clang-tidy-22:clang-tidy-22 libclang-rt-22-dev:/usr/lib/llvm-22/lib/clang/22/lib \
    2>/dev/null || install_missing clang-tidy:clang-tidy
}

# newest_llvm PROGRAM [FALLBACK]
newest_llvm() { command -v "$1-22" || echo "${2:-$1}"; }

# configure FOLDER [CMAKE_ARGUMENT]...
# Sources are compiled in batches, since most of the time for one goes into its headers.
configure() {
  quietly cmake -S "$root" -B "$1" -G Ninja -DCMAKE_UNITY_BUILD=ON -DCMAKE_UNITY_BUILD_BATCH_SIZE=16 "${@:2}"
}

# Brings build/bin/warpstack up to date. Several scripts may ask at once.
build_program() {
  install_missing "${build_needs[@]}"
  mkdir -p "$root/build"
  (
    flock 9
    if [[ -e $root/build/build.ninja && -e $root/.venv/cuda && ! -e $root/build/lib ]]; then configure "$root/build"; fi
    if [[ ! -e $root/build/build.ninja && ! -e $root/build/Makefile ]]; then configure "$root/build"; fi
    if [[ ! -e $root/build/bin/warpstack ]]; then say "building, which takes a minute or two the first time"; fi
    quietly cmake --build "$root/build" --parallel "$(nproc)" --target warpstack
  ) 9>"$root/build/.lock"
}
