#!/usr/bin/env bash
# Stands in for Nsight Compute, as its manual describes it, and refuses any option that it was not written for.
#
# The profiled command's "launches" are the lines that it appends to the file `launches`: a mangled name, a grid size
# and cycles. Every other metric is 1000. The file `ncu.error` makes it fail with that text, `ncu.lacks` names a metric
# that it cannot read, and `ncu.calls` gets each call's arguments. With `ncu.old` it is version 2023.1, and with
# `ncu.no-driver` it finds no driver.
set -euo pipefail
echo "$*" >>ncu.calls

if [[ $1 == --help ]]; then
  [[ -e ncu.old ]] || echo "  --pipeline-boost-state arg (=stable)"
  exit
fi

refuse_option() { echo "==ERROR== unrecognised option '$1'. Use --help for further details." && exit 1; }

pattern=. skip=0 count=1000000 interval='' instances=none import=''
while [[ ${1:-} == --* ]]; do
  case $1 in
    --csv | --nvtx | --disable-profiler-start-stop) shift && continue ;;
    --log-file) log=$2 ;;
    --export) report=${2//%%/%} ;;
    --import) import=$2 ;;
    --metrics) IFS=, read -ra metrics <<<"$2" ;;
    --kernel-name) pattern=${2#regex:} ;;
    --launch-skip) skip=$2 ;;
    --launch-count) count=$2 ;;
    --pm-sampling-interval) if [[ -e ncu.old ]]; then refuse_option "$1"; else interval=$2; fi ;;
    --pipeline-boost-state) if [[ -e ncu.old ]]; then refuse_option "$1"; fi ;;
    --print-metric-instances) instances=$2 ;;
    --config-file | --clock-control | --cache-control | --target-processes | --replay-mode | --profile-from-start) ;;
    --nvtx-include | --kernel-name-base | --page | --print-units | --print-kernel-base) ;;
    *) refuse_option "$1" ;;
  esac
  shift 2
done

fail() {
  echo "==ERROR== $*" >>"$log"
  exit 1
}

collect() {
  echo "==WARNING== Note: Running with unmodified GPU clocks." >"$log"
  if [[ -e ncu.error ]]; then fail "$(<ncu.error)"; fi
  if [[ -e ncu.no-driver ]]; then
    echo "==ERROR== Nsight Compute failed to connect to the CUDA driver (stub libcuda.so[.1] on path?)." >&2
    fail "The application returned an error code (1)."
  fi
  : >launches
  "$@" || fail "The application returned an error code ($?)."
  local name rest matches=0
  while read -r name rest; do
    if grep -qP "$pattern" <<<"$name" && ((++matches > skip && matches <= skip + count)); then
      echo "$name $rest $interval" >>"$report"
    fi
  done <launches
  if [[ ! -e $report ]]; then echo "==WARNING== No kernels were profiled." >>"$log"; fi
}

unit_of() {
  case $1 in
    *per_second) echo hz ;;
    *duration*) echo ns ;;
    *sectors*) echo sector ;;
    *config_size) echo byte ;;
  esac
}

value_of() {
  if [[ -e ncu.lacks && $1 == "$(<ncu.lacks)" ]]; then echo n/a && return; fi
  case $1 in
    gpc__cycles_elapsed.max) echo "$cycles" ;;
    *per_second) echo 1979600000.25 ;;
    device__*) echo "Fake GPU" ;;
    pmsampling:*)
      echo -n 70
      [[ $instances != details ]] ||
        echo " (0 (+0): 0; $interval (+$interval): 50; $((2 * interval)) (+$((2 * interval))): 20)"
      ;;
    *) echo 1000 ;;
  esac
}

# Writes a row of the given cells, and then of what the function gives for each metric.
row() {
  printf '"%s",' "${@:2}"
  for metric in "${metrics[@]}"; do
    if [[ $metric != regex:* ]]; then printf '"' && "$1" "$metric" && printf '",'; fi
  done | tr -d '\n'
  echo
}

print_report() {
  [[ $LC_ALL == C ]] || fail "The numbers would follow the user's locale."
  local id=0 name grid
  row echo ID "Process ID" "Kernel Name" "Block Size" "Grid Size"
  row unit_of "" "" "" "" ""
  while read -r name grid cycles interval; do
    row value_of $((id++)) 4100 "$name" "(32, 1, 1)" "($grid, 1, 1)"
  done <"$import"
}

if [[ -n $import ]]; then print_report >"$log"; else collect "$@"; fi
