#!/usr/bin/env bash
# Compare two finished work directories on their common trials, with a paired test. See --help.
set -euo pipefail

# shellcheck source=/dev/null
. "$(dirname "$0")/../path.sh"
exec tonelid-recipe compare "$@"
