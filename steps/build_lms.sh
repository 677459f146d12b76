#!/usr/bin/env bash
# Stage 4: the ARPA models and their out-of-fold scores, into exp/lm.
set -euo pipefail
# shellcheck source=path.sh
. "$(dirname "$0")/../path.sh"
# shellcheck source=utils/stage.sh
. "$TONELID_ROOT/utils/stage.sh"

begin_stage 4 "$@"
if on_speech; then
  run_jobs build-lms
else
  run_jobs build-transcript-lms
fi
finish_stage
