#!/usr/bin/env bash
# Run a command, or an array of jobs, on a Slurm cluster, with a log for each. See --help and docs/cluster.md.
set -euo pipefail

# shellcheck source=/dev/null
. "$(dirname "$0")/../path.sh"
exec tonelid-recipe python -m tonelid.launch.slurm "$@"
