#!/usr/bin/env bash
# Stage 3: every recogniser's tokens for every set, into exp/tokens.
set -euo pipefail
# shellcheck source=path.sh
. "$(dirname "$0")/../path.sh"
# shellcheck source=utils/stage.sh
. "$TONELID_ROOT/utils/stage.sh"

begin_stage 3 "$@"
if on_speech; then
  run_jobs decode
  run_jobs time-listening
else
  run_jobs tokenise
fi
finish_stage
