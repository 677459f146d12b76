#!/usr/bin/env bash
# Stage 7: each system's scores and decisions for the test sets, into exp/scores.
set -euo pipefail
# shellcheck source=path.sh
. "$(dirname "$0")/../path.sh"
# shellcheck source=utils/stage.sh
. "$TONELID_ROOT/utils/stage.sh"

begin_stage 7 "$@"
if on_speech; then
  run_jobs score
  run_jobs score-broad
else
  run_jobs score-transcripts
  run_jobs simulate-errors
fi
finish_stage
