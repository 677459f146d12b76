"""The second paper's experiments, on the demo's timed labels and on made-up languages."""

import numpy as np
import pytest
from hmmlearn.hmm import CategoricalHMM

from recipe_helpers import CORPORA, ONE_JOB, ROOT, identify, results, run
from tonelid.backend.metrics import perplexity
from tonelid.backend.paper import against_best_other
from tonelid.data.annotations.labels import Label, squeeze_pauses
from tonelid.ngram.contrast import contrasts
from tonelid.ngram.ergodic import fit_ergodic
from tonelid.ngram.noise import corrupt
from tonelid.phonetics.classes import read_class_set
from tonelid.phonetics.tokenisers import Tokeniser
from tonelid.recipe_files import class_table

SYLLABLES = {"open": ["p a", "t i", "k u", "m a", "a"], "closed": ["s t ɛ k", "p l ɔ n t", "ʃ ɪ f s", "b r a n"]}


def made_up(language, seed, words=300):
    rng = np.random.default_rng(seed)
    return "\n".join(" ".join(rng.choice(SYLLABLES[language], 6)) for _ in range(words))


def test_the_demos_labels_give_the_papers_tables_and_plots(tmp_path):
    options = ("--config", ROOT / "conf/transcripts.conf", "--targets", "eng deu jpn cmn", "--demo-minutes", "3")
    run(tmp_path, *options, "--error-rates", "0.5")
    figures = results(tmp_path)
    assert all((f"{name}-{order}", "test_10s", "eer") in figures for name in ("cv3", "so3") for order in range(1, 6))
    eer = {
        system: value for (system, name, metric), (value, _) in figures.items() if (name, metric) == ("test_3s", "eer")
    }
    assert eer["fused"] <= eer["expanded10-2"] < eer["cv3-2"] < eer["cv3-1"]
    assert figures["expanded10-3", "test_3s", "eer:substitution:0.5"][0] > eer["expanded10-3"] + 0.1
    assert 1 < figures["house5-hmm", "test", "perplexity"][0] < figures["house5-1", "test", "perplexity"][0] < 5
    assert len(list(tmp_path.glob("exp/plots/*.png"))) == 9
    assert "expanded10 has 9 classes" in (tmp_path / "exp/RESULTS").read_text()


def test_untimed_files_of_one_speaker_train_a_model_that_identifies_files(tmp_path):
    for language in SYLLABLES:
        (tmp_path / "corpus" / language).mkdir(parents=True)
        (tmp_path / "corpus" / language / "story.txt").write_text(made_up(language, 0) + "\np a ☃")
        (tmp_path / f"{language}.txt").write_text(made_up(language, 1, words=5))
    work = tmp_path / "work"
    options = ("--orders", "2", "--error-rates", "", *ONE_JOB)
    run(work, "--corpus", "transcripts", "--corpus-dir", tmp_path / "corpus", *options)
    report = (work / "exp/RESULTS").read_text()
    assert "Only one speaker" in report
    assert "2 unknown symbols" in report
    assert "story.txt:301" in (work / "data/local/unknown_symbols").read_text()
    files = [tmp_path / "open.txt", tmp_path / "closed.txt", tmp_path / "absent.txt"]
    for system in ("fused", "cv3-3", "house5-hmm"):
        answers = identify(work / "exp/model", "--system", system, *files, ok=False)
        assert [answer.get("language") for answer in answers] == ["open", "closed", None]


@pytest.mark.skipif(not (CORPORA / "doreco").is_dir(), reason="needs DoReCo in TONELID_TEST_CORPORA")
def test_doreco_trigrams_are_as_good_as_the_papers(tmp_path):
    options = ("--orders", "3", "--articulatory", "", "--error-rates", "", "--class-sets", "cv3 house5 expanded10")
    options += ("--hmm-lm-states", "1", *ONE_JOB)  # the HMMs would take most of the time, and only trigrams are judged
    run(tmp_path, "--corpus", "doreco", "--corpus-dir", CORPORA / "doreco", *options)
    for name, published in {"cv3": (31, 20, 10), "house5": (20, 5, 1), "expanded10": (7, 1, 0)}.items():
        for seconds, limit in zip((3, 10, 30), published, strict=True):
            assert 100 * results(tmp_path)[f"{name}-3", f"test_{seconds}s", "eer"][0] <= limit + 2


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("cv3", "sil consonant vowel vowel consonant consonant sil"),
        ("expanded10", "sil closure voiceless_plosive open_vowel close_vowel voiceless_plosive voiceless_plosive sil"),
    ],
)
def test_closures_diphthongs_and_pauses(name, expected):
    tokeniser = Tokeniser.from_description(Tokeniser.of_classes(read_class_set(class_table(name))).describe())
    tokens = tokeniser.tokenise(["sil", "sil", "t̚", "t", "ai", "k", "tʃ", "sil"])
    assert " ".join(tokeniser.vocabulary[token] for token in tokens) == expected


def test_pauses_are_merged_and_cut_short():
    labels = [
        Label(0, 5, "sil"),
        Label(5, 5.1, "a"),
        Label(5.1, 5.15, "sil"),
        Label(5.15, 5.2, "sil"),
        Label(5.2, 5.3, "b"),
    ]
    assert squeeze_pauses([*labels, Label(9, 9.1, "c")], 0.3) == [
        (0, 0.3, "sil"), (0.3, 0.4, "a"), (0.4, 0.5, "sil"), (0.5, 0.6, "b"), (0.6, 0.9, "sil"), (0.9, 1.0, "c"),
    ]  # fmt: skip


def test_worked_score_and_perplexity():
    assert against_best_other(np.array([-1.0, -4.0, -2.0])).tolist() == [1, -3, -1]
    assert perplexity(np.log([1 / 2, 1 / 16]), np.array([2.0, 1.0])).value == pytest.approx(4)


def test_the_hmm_scores_as_hmmlearn_does_and_learns_a_cycle():
    text = np.tile([0, 1, 0, 2], 200)
    hmm = fit_ergodic([text], vocabulary_size=4, states=6)
    reference = CategoricalHMM(6)
    reference.startprob_, reference.transmat_, reference.emissionprob_ = hmm
    trial = np.array([0, 1, 3, 0, 2, 2])
    assert hmm.log_likelihood(trial) == pytest.approx(reference.score(trial[:, None]))
    assert np.exp(-hmm.log_likelihood(text) / len(text)) < 1.5  # unigrams give 2.83


@pytest.mark.parametrize(("kind", "length"), [("substitution", 1), ("insertion", 1.2), ("deletion", 0.8)])
def test_errors_come_at_the_rate_asked_for(kind, length):
    spoilt = corrupt(np.full(10_000, 5), np.array([2, 5, 7]), kind, 0.2, np.random.default_rng(0))
    assert len(spoilt) / 10_000 == pytest.approx(length, abs=0.02)
    assert kind != "substitution" or np.mean(spoilt != 5) == pytest.approx(0.2, abs=0.02)


def test_bigrams_are_ranked_by_what_they_add_to_their_unigrams():
    rng = np.random.default_rng(0)
    independent = [[rng.choice(2, 20_000, p=[share, 1 - share])] for share in (0.2, 0.8)]
    unigrams, bigrams = contrasts(independent, "ab")
    assert bigrams[0].strength < 0.01 * unigrams[0].strength
    unigrams, bigrams = contrasts([[np.tile([0, 1], 500)], [np.tile([0, 0, 1, 1], 250)]], "ab")
    assert unigrams[0].strength < 1e-6 < 0.05 < bigrams[0].strength
