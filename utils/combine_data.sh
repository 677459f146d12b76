#!/usr/bin/env bash
# Merge data directories. See --help.
set -euo pipefail

# shellcheck source=/dev/null
. "$(dirname "$0")/../path.sh"
exec tonelid-data combine "$@"
