#!/usr/bin/env bash
# Split a data directory into shards for parallel jobs. See --help.
set -euo pipefail

# shellcheck source=/dev/null
. "$(dirname "$0")/../path.sh"
exec tonelid-data split "$@"
