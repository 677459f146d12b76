#!/usr/bin/env bash
# Install the test tools into the recipe's environment and run the tests. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=path.sh
. ./path.sh

unset PYTHONDONTWRITEBYTECODE  # the tests start Python thousands of times, and each would compile the package anew
if ! cmp -s tests/requirements.txt .venv/installed-tests.txt; then
  python -m pip install --quiet -r requirements.txt -r tests/requirements.txt
  cp tests/requirements.txt .venv/installed-tests.txt
fi
python -m pytest "$@"
