#!/usr/bin/env bash
# Run a command, or an array of jobs, on this machine, with a log for each. See --help.
set -euo pipefail

# shellcheck source=/dev/null
. "$(dirname "$0")/../path.sh"
exec tonelid-launch "$@"
