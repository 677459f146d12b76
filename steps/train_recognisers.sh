#!/usr/bin/env bash
# Stage 2: the phone recognisers, then the broad-class one from their labels, into exp/hmm.
set -euo pipefail
# shellcheck source=path.sh
. "$(dirname "$0")/../path.sh"
# shellcheck source=utils/stage.sh
. "$TONELID_ROOT/utils/stage.sh"

begin_stage 2 "$@"
if on_speech; then
  run_jobs train-phones
  run_jobs train-broad
else
  echo "Skipped for transcripts."
fi
finish_stage
