# shellcheck shell=bash
# Source this to put tonelid on PATH. The first use makes the Python environment.
TONELID_ROOT=$(cd "$(dirname "${BASH_SOURCE[0]:-$0}")" && pwd)
export TONELID_ROOT TONELID_RECIPE=2
export LC_ALL=C PYTHONUTF8=1  # Kaldi's sort order, with file names and text still in UTF-8

if [[ -f $TONELID_ROOT/.python-bin ]]; then
  tonelid_bin=$(<"$TONELID_ROOT/.python-bin")  # written by `tonelid init`
else
  "$TONELID_ROOT/utils/make_environment.sh" || return 1
  tonelid_bin=$TONELID_ROOT/.venv/bin
fi
[[ $PATH == "$tonelid_bin:"* ]] || export PATH="$tonelid_bin:$TONELID_ROOT/tools/bin:$PATH"
unset tonelid_bin
