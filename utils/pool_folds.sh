#!/usr/bin/env bash
# One report over the trials of several finished work directories, such as the folds of one task.
set -euo pipefail
# shellcheck source=path.sh
. "$(dirname "$0")/../path.sh"

usage="Usage: $0 <work-dir>... <output-dir>
 e.g.: $0 exp/fold{0,1,2,3} exp/pooled"
[[ ${1:-} != --help ]] || { echo "$usage"; exit 0; }
(($# >= 2)) || { echo "$usage" >&2; exit 2; }

tonelid-recipe pool "${!#}" "${@:1:$#-1}"
