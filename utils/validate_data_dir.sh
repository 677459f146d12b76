#!/usr/bin/env bash
# Report every fault of a data directory, with its file and line. See --help.
set -euo pipefail

# shellcheck source=/dev/null
. "$(dirname "$0")/../path.sh"
exec tonelid-data validate "$@"
