#!/usr/bin/env bash
# Stage 8: exp/report.html, exp/RESULTS, exp/results.tsv and exp/suspect_labels.tsv; then exp/final-model.
set -euo pipefail
# shellcheck source=path.sh
. "$(dirname "$0")/../path.sh"
# shellcheck source=utils/stage.sh
. "$TONELID_ROOT/utils/stage.sh"

begin_stage 8 "$@"
run_here report
finish_stage
