#!/usr/bin/env bash
# Stage 0: prepare the corpora, check their audio, split them by speaker and cut trials, into data/.
set -euo pipefail
# shellcheck source=path.sh
. "$(dirname "$0")/../path.sh"
# shellcheck source=utils/stage.sh
. "$TONELID_ROOT/utils/stage.sh"

begin_stage 0 "$@"
run_here prepare-corpora
if on_speech; then
  run_here plan-batches
  run_jobs measure
fi
run_here split
finish_stage
