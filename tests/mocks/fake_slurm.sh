#!/usr/bin/env bash
# Stands in for sbatch, squeue and scontrol, under links of those names. A task runs when squeue has listed it once.
# LIMIT is the most tasks that may be queued, CLUSTER is where they go, and REASON keeps them pending.
set -eu
state=$(dirname "$0")
queue=$state/queue${CLUSTER:-}
touch "$queue"

case $(basename "$0") in
  scontrol)
    echo "MaxArraySize            = ${ARRAY_SIZE:-1001}"
    echo "MaxJobCount             = ${JOB_COUNT:-10000}"
    ;;
  sbatch)
    while [[ $1 == -* ]]; do
      [[ $1 == --partition=none ]] && echo "sbatch: error: invalid partition specified: none" && exit 1
      [[ $1 == --array=* ]] && array=${1#--array=0-}
      shift
    done
    last=${array%\%*}
    if (($(wc -l <"$queue") + last >= ${LIMIT:-10000})); then
      echo "sbatch: error: QOSMaxSubmitJobPerUserLimit"
      exit 1
    fi
    echo "$array after $(wc -l <"$queue")" >>"$state/accepted"
    for ((task = 0; task <= last; ++task)); do echo "SLURM_ARRAY_TASK_ID=$task sh ${*@Q}"; done >>"$queue"
    echo "17${CLUSTER:+;$CLUSTER}"
    ;;
  squeue)
    [[ -z ${CLUSTER:-} || $* == *--clusters=$CLUSTER* ]] || exit 0
    if [[ -n ${REASON:-} ]]; then exec sed "s/.*/+PENDING $REASON/" "$queue"; fi
    sed 's/.*/+RUNNING None/' "$queue"
    bash "$queue" || true
    : >"$queue"
    ;;
esac
