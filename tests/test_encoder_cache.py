"""The caches of downloaded and converted weights: damage, offline use, and what errors advise."""

import os
import shutil
import sys

import numpy as np
import pytest

from recipe_helpers import call
from test_encoder import TINY, tiny  # noqa: F401
from test_privacy import hub, newcomer  # noqa: F401
from tonelid.errors import TonelidError
from tonelid.features.whisper.checkpoint import find_checkpoint
from tonelid.features.whisper.download import verify_download
from tonelid.features.whisper.whisper_encoder import WhisperEncoder


def fetch_in_subprocess(name, revision, environment, **options):
    script = (
        "from tonelid.errors import run_command; from tonelid.features.whisper.download import fetch_checkpoint; "
        f"run_command(lambda: print(fetch_checkpoint({name!r}, {revision!r})[1]))"
    )
    return call(sys.executable, "-c", script, env=environment, **options)


def test_damaged_conversion_is_converted_again(tiny, tmp_path, monkeypatch, capsys):  # noqa: F811
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    checkpoint = find_checkpoint(TINY, 1)
    power = np.random.default_rng(0).exponential(size=(100, 201)).astype(np.float32)
    expected = WhisperEncoder(checkpoint).middle_frames(power)
    [graph] = checkpoint.graphs("cpu")
    weights = graph.with_suffix(".weights")
    status = weights.stat()
    for path, offset, size in ((weights, 0, status.st_size), (weights, status.st_size - 9, 4), (graph, 100, 50)):
        capsys.readouterr()
        with path.open("r+b") as file:
            file.seek(offset)
            file.write(bytes(size))
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
        np.testing.assert_array_equal(WhisperEncoder(checkpoint).middle_frames(power), expected)
        assert "is damaged" in capsys.readouterr().err
    WhisperEncoder(checkpoint).load()
    assert capsys.readouterr().err == ""


def test_damaged_download_is_not_converted(tmp_path):
    (tmp_path / "blobs").mkdir()
    blob = tmp_path / "blobs" / ("0" * 64)
    blob.write_bytes(b"other contents")
    (tmp_path / "model.safetensors").symlink_to(blob)
    with pytest.raises(TonelidError, match=f"{blob} is damaged; delete it"):
        verify_download(tmp_path)


def test_unwritable_conversion_cache_names_path_and_cure(tiny, tmp_path, monkeypatch):  # noqa: F811
    (tmp_path / "file").touch()  # permissions do not stop root, as which CI runs
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    with pytest.raises(TonelidError, match=f"{tmp_path}/file/tonelid: Not a directory.*XDG_CACHE_HOME"):
        find_checkpoint(TINY, 1).graphs("cpu")


def test_training_finds_download_by_commit_offline(tiny, tmp_path):  # noqa: F811
    shutil.copytree(tiny, tmp_path / tiny.relative_to(tiny.parents[2]), copy_function=os.symlink)
    environment = newcomer(tmp_path) | {"HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    assert fetch_in_subprocess(TINY, None, environment).stdout.strip() == tiny.name


@pytest.mark.parametrize(
    ("name", "variables", "expected"),
    [
        ("someone/pickled", {"HF_HUB_OFFLINE": "1"}, ["HF_HUB_OFFLINE is set", "copy that cache"]),
        ("someone/missing", {"HF_TOKEN": "expired"}, ["HTTP 401", "unset HF_TOKEN"]),
        ("someone/unauthorized", {}, ["HTTP 401"]),
        ("someone/pickled", {}, ["cannot be saved", "set HF_HUB_CACHE"]),
    ],
)
def test_download_error_gives_cause_path_and_cure(hub, tmp_path, name, variables, expected):  # noqa: F811
    cache = tmp_path / "cache"
    if "cannot be saved" in expected:
        cache.touch()
    environment = newcomer(tmp_path) | {
        "HF_HUB_CACHE": str(cache),
        "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
    }
    message = fetch_in_subprocess(name, "a" * 40, environment | variables, ok=False).stderr
    assert all(text in message for text in (str(cache), *expected)), message
    assert "--encoder none" not in message
