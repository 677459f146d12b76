#!/usr/bin/env bash
# Run the four folds of a task in OUTPUT/fold<K>, and pool them in OUTPUT. Other arguments go to run.sh.
set -euo pipefail
root=$(dirname "$0")/../..
output=${1:?Usage: $0 OUTPUT [run.sh options]}
shift

for fold in 0 1 2 3; do
  SECONDS=0
  "$root/run.sh" --work-dir "$output/fold$fold" --fold "$fold" "$@"
  echo "Fold $fold took $SECONDS s"
done
"$root/utils/pool_folds.sh" "$output"/fold{0,1,2,3} "$output"
