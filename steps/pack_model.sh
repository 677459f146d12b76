#!/usr/bin/env bash
# Stage 6: fit the thresholds and the fusion, and pack everything that identify needs into exp/model.
set -euo pipefail
# shellcheck source=path.sh
. "$(dirname "$0")/../path.sh"
# shellcheck source=utils/stage.sh
. "$TONELID_ROOT/utils/stage.sh"

begin_stage 6 "$@"
if on_speech; then
  run_here pack
else
  run_here pack-transcripts
fi
finish_stage
