#!/usr/bin/env bash
# Install the wheel outside the checkout, with the newest and then the lowest versions that pyproject.toml allows,
# and use it, plain and with its extras. Run utils/test.sh first, for the build tools.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
# shellcheck source=path.sh
. "$root/path.sh"
unset PYTHONDONTWRITEBYTECODE  # uv compiles nothing, so every command would compile all that it imports
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

python -m build --no-isolation --wheel --outdir dist "$root" >/dev/null
python -m pip install --quiet --target tools uv
# These come from pip's cache; uv would compile them again. Where kenlm is not pinned, `tonelid install` builds it.
grep -E '^(hmmlearn|kenlm|pysptk)==' "$root/requirements.txt" >compiled.txt
python -m pip wheel --quiet --no-deps --wheel-dir compiled --requirement compiled.txt
tar -xf "$root/tests/stored/format-1.tar.xz"

# The .m4a files are Mandarin, plain/ a model without recognisers, and bf16/ a small checkpoint in the type that NumPy lacks.
PYTHONPATH=$root/tests python - <<'PYTHON'
import json
from pathlib import Path

from tonelid.features.whisper.download import fetch_checkpoint
from test_install import without_recognisers

import av
from ml_dtypes import bfloat16
from safetensors.numpy import load_file, save_file

without_recognisers(Path("speech"), Path("plain"))
for name, layout in (("clip.m4a", "mono"), ("surround.m4a", "7.1")):
    with av.open("cmn.flac") as source, av.open(name, "w") as target:
        stream = target.add_stream("aac", rate=16000, layout=layout)
        for frame in [*source.decode(audio=0), None]:
            target.mux(stream.encode(frame))
encoder = json.loads(Path("encoder/model.json").read_text())["encoder"]
tiny = fetch_checkpoint(encoder["name"], encoder["revision"])[0]
Path("bf16").mkdir()
Path("bf16/config.json").symlink_to(tiny / "config.json")
weights = load_file(tiny / "model.safetensors")
save_file({name: one.astype(bfloat16) for name, one in weights.items() if "encoder." in name}, "bf16/model.safetensors")
PYTHON
hub=$(python -c 'from huggingface_hub.constants import HF_HUB_CACHE; print(HF_HUB_CACHE)')

for version in 3.11 3.12 3.13 3.14; do
  echo "install_check: only wheels on Python $version"
  tools/bin/uv pip compile --quiet --python-version "$version" --only-binary :all: "$root/pyproject.toml" >/dev/null
  tools/bin/uv pip compile --quiet --python-version "$version" --only-binary :all: --extra serve \
    --constraints "$root/requirements.txt" "$root/pyproject.toml" >/dev/null
done

for versions in highest lowest-direct; do
  echo "install_check: $versions"
  bin=$scratch/$versions/bin
  python -m venv --without-pip "$versions"
  install=(tools/bin/uv pip install --quiet --python "$bin/python" --resolution "$versions"
    --requirements "$root/pyproject.toml" dist/*.whl)
  (
    export HF_HUB_CACHE=$hub
    "${install[@]}" --only-binary :all:
    for clip in clip.m4a surround.m4a; do
      "$bin/tonelid" identify --model plain --format jsonl "$clip" | grep '"language": "cmn"' >/dev/null
    done
    "${install[@]}" --all-extras --find-links compiled
    for extra in recipe serve; do
      "$bin/tonelid" install "$extra" >/dev/null
    done
    export XDG_CACHE_HOME=$scratch/$versions/cache  # each converts the encoder for itself
    for model in speech encoder; do
      "$bin/tonelid" identify --model "$model" --format jsonl clip.m4a | grep '"language": "cmn"' >/dev/null
      "$bin/tonelid" identify --model "$model" --format jsonl - < <(cat clip.m4a) | grep '"language": "cmn"' >/dev/null
    done
    "$bin/python" - <<'PYTHON'
import importlib
import pkgutil
from pathlib import Path

import tonelid
from tonelid.features.whisper.checkpoint import find_checkpoint
from tonelid.features.whisper.whisper_encoder import WhisperEncoder

WhisperEncoder(find_checkpoint(str(Path("bf16").absolute()), 1)).load()
for module in pkgutil.walk_packages(tonelid.__path__, "tonelid."):  # and so the libraries that only training needs
    importlib.import_module(module.name)
PYTHON
  )
done
