#!/usr/bin/env bash
# Make .venv from the pinned versions, unless it is up to date. PYTHON picks the interpreter.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
venv=$root/.venv

# The environment holds absolute paths, so a moved or copied recipe needs its own.
if cmp -s "$root/requirements.txt" "$venv/installed.txt" && [[ $(<"$venv/root.txt") == "$root" ]]; then
  exit 0
fi

fail() { echo "tonelid: error: $1" >&2; exit 1; }

candidates=(python3 python3.14 python3.13 python3.12 python3.11)
[[ -z ${PYTHON:-} ]] || candidates=("$PYTHON")
python=
for candidate in "${candidates[@]}"; do
  if "$candidate" -c 'import sys; sys.exit(not (3, 11) <= sys.version_info[:2] <= (3, 14))' 2>/dev/null; then
    python=$candidate
    break
  fi
done
[[ -n $python ]] || fail "Python 3.11 to 3.14 is needed: install one, and if it is not on PATH set PYTHON=/path/to/python3.12"

echo "tonelid: making the Python environment in $venv (once, a few minutes)" >&2
"$python" -m venv --clear "$venv" >&2 || fail "cannot make a virtual environment: 'apt install python3-venv'"
"$venv/bin/python" -m pip install --constraint "$root/requirements.txt" --editable "${root}[serve]" \
  >"$venv/install.log" 2>&1 || {
  tail -n 15 "$venv/install.log" >&2
  fail "installing the Python packages failed: see $venv/install.log"
}
# Python's own flags add debugging symbols, which take a quarter of KenLM's time to compile.
CXXFLAGS=${CXXFLAGS:--O3 -DNDEBUG -g0} "$venv/bin/tonelid" install recipe --constraint "$root/requirements.txt" >/dev/null
echo "$root" >"$venv/root.txt"
cp "$root/requirements.txt" "$venv/installed.txt"
