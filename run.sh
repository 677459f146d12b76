#!/usr/bin/env bash
# Train and test open-set language identification. With no options, on a synthetic demo corpus.
# ./run.sh --help lists the options; docs/stages.md describes each stage's files.
set -euo pipefail
# shellcheck source=path.sh
. "$(dirname "$0")/path.sh"
# shellcheck source=utils/stage.sh
. "$TONELID_ROOT/utils/stage.sh"

work='' stage='' stop_stage=''
assign_from locate "$@"
tonelid install recipe >/dev/null  # does nothing once it is there
mkdir -p "$work/exp"
lock_work_dir
tonelid-recipe configure "$@"

run_stage() {
  local number=$1 script=$2 purpose=$3
  if ((stage <= number && number <= stop_stage)); then
    echo "$(date +%T) Stage $number: $purpose"
    "$TONELID_ROOT/steps/$script" "$work"
  fi
}

run_stage 0 prepare_data.sh      "prepare the corpus, split it by speaker, cut trials"
run_stage 1 extract_features.sh  "detect speech, extract frames and F0"
run_stage 2 train_recognisers.sh "train the phone and broad-class recognisers"
run_stage 3 decode.sh            "decode every set into tokens"
run_stage 4 build_lms.sh         "build the n-gram models"
run_stage 5 train_streams.sh     "train the other streams"
run_stage 6 pack_model.sh        "fit thresholds and fusion, pack the model"
run_stage 7 score.sh             "score the trials"
run_stage 8 report.sh            "report"
