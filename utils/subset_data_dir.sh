#!/usr/bin/env bash
# Copy some of a data directory's utterances. See --help.
set -euo pipefail

# shellcheck source=/dev/null
. "$(dirname "$0")/../path.sh"
exec tonelid-data subset "$@"
