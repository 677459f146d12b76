#!/usr/bin/env bash
# Stage 5: the streams that need no phones, and their out-of-fold scores, each into exp/<stream>.
set -euo pipefail
# shellcheck source=path.sh
. "$(dirname "$0")/../path.sh"
# shellcheck source=utils/stage.sh
. "$TONELID_ROOT/utils/stage.sh"

begin_stage 5 "$@"
if on_speech; then
  run_jobs train-streams
else
  echo "Skipped for transcripts."
fi
finish_stage
