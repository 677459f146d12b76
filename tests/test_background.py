"""The ready model's languages as the background of a user's own."""

import shutil

import pytest

from recipe_helpers import CORPORA, identify, run
from test_encoder import TINY, tiny  # noqa: F401


def clips(locale):
    """These trained the world too, so they test the mechanism and say nothing of accuracy."""
    return sorted((CORPORA / "fleurs" / locale).glob("*.ogg"))


@pytest.mark.skipif(not CORPORA.is_dir(), reason="needs the real corpora")
def test_labels_are_matched_by_their_speech_and_strangers_are_named(tiny, tmp_path):  # noqa: F811
    for label, locale in (("swiss", "de_de"), ("ours", "es_419"), ("third", "ko_kr")):
        (tmp_path / "from" / label).mkdir(parents=True)
        for clip in clips(locale)[1:]:
            shutil.copy(clip, tmp_path / "from" / label)
    options = ["--corpus", "folder", "--corpus-dir", tmp_path / "from", "--encoder", TINY, "--final-model", "true"]
    run(tmp_path / "work", *options, "--streams", "embedding background")
    assert "swiss with deu" in (tmp_path / "work/exp/RESULTS").read_text()
    model = shutil.move(tmp_path / "work/exp/final-model", tmp_path / "moved")
    own, stranger = identify(model, clips("de_de")[0], clips("it_it")[0])
    assert (own["language"], stranger["language"], stranger["likeliest"]) == ("swiss", "unknown", "ita")
