#!/usr/bin/env bash
# Stage 1: speech detection, frames and F0 of every set, into exp/features.
set -euo pipefail
# shellcheck source=path.sh
. "$(dirname "$0")/../path.sh"
# shellcheck source=utils/stage.sh
. "$TONELID_ROOT/utils/stage.sh"

begin_stage 1 "$@"
if on_speech; then
  run_here fetch-encoder
  run_jobs fit-frontend
  run_jobs extract
  run_here check-speech
else
  echo "Skipped for transcripts."
fi
finish_stage
