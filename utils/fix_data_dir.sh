#!/usr/bin/env bash
# Sort a data directory and drop its faulty utterances, keeping a backup. See --help.
set -euo pipefail

# shellcheck source=/dev/null
. "$(dirname "$0")/../path.sh"
exec tonelid-data fix "$@"
