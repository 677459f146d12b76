"""Every model is checked as its users meet it: written as an ARPA file and read back through KenLM."""

import itertools
import shutil
import subprocess
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tonelid.errors import TonelidError
from tonelid.ngram.arpa import write_arpa
from tonelid.ngram.counts import count_ngrams
from tonelid.ngram.estimate import DISCOUNTINGS, estimate
from tonelid.ngram.kneser_ney import find_lmplz, write_kneser_ney
from tonelid.ngram.scoring import ArpaModel, TokenText

ORDERS = range(1, 6)
LETTERS = "abcdefghijklmnopqrstuvwxyz"
needs_lmplz = pytest.mark.skipif(find_lmplz() is None, reason="lmplz is not on PATH; run utils/build_lmplz.sh")


def tokens(text):
    return np.array([LETTERS.index(letter) for letter in text], dtype=np.int16)


def skewed(size, length):
    weights = 1 / np.arange(1, size + 1) ** 2
    return np.random.default_rng(0).choice(size, length, p=weights / weights.sum())


CORPORA = {
    "skewed, with an unseen symbol": (["a", "ʃ", "%s", "1", "\\end\\"], np.split(skewed(4, 400), 8)),
    "no singletons": (list("abc"), [tokens("aabacbbcca")] * 9),
    "every history full": (list("abc"), [np.random.default_rng(0).integers(3, size=5000)]),
    "only singletons": (list("abcd"), [tokens("abcd")]),
    "shorter than the order": (list("abc"), [tokens("a"), tokens(""), tokens("ba")]),
    "empty": (list("abc"), []),
}


def build(folder, sequences, vocabulary, order, discounting, interpolate=False):
    path = folder / "model.arpa"
    if discounting == "kn":
        write_kneser_ney(path, sequences, vocabulary, order)
    else:
        counts = count_ngrams(sequences, len(vocabulary), order)
        write_arpa(path, estimate(counts, discounting, interpolate), vocabulary)
    return ArpaModel(path)


def distribution(model, vocabulary, history):
    texts = [TokenText(np.array([*history, token]), vocabulary) for token in range(len(vocabulary))]
    return np.exp([model.token_log_likelihoods(text)[-1] for text in texts])


def assert_sound(model, vocabulary, order):
    for length in range(order):
        for history in itertools.product(range(len(vocabulary)), repeat=length):
            probabilities = distribution(model, vocabulary, history)
            assert abs(probabilities.sum() - 1) < 2e-5, history
            assert probabilities.min() > 1e-20, history


def close(expected):
    return pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("size", [3, 300])
def test_counts_match_a_plain_tally(size):
    sequences = np.split(size - 1 - skewed(size, 500).astype(np.int16), [0, 2, 3, 200])
    for n, ngrams in enumerate(count_ngrams(iter(sequences), size, 5).ngrams, start=1):
        expected = Counter(tuple(part[start : start + n]) for part in sequences for start in range(len(part) - n + 1))
        words = zip(*np.unravel_index(ngrams.codes, [size] * n), strict=True)
        assert {word: count for word, count in zip(words, ngrams.counts, strict=True) if count} == expected
        assert (np.diff(ngrams.codes) > 0).all()


@pytest.mark.parametrize("token", [-1, 3])
def test_a_token_outside_the_vocabulary_is_refused(token):
    with pytest.raises(ValueError, match="outside the vocabulary"):
        count_ngrams([np.array([0, token])], 3, 2)


@pytest.mark.parametrize("corpus", CORPORA)
@pytest.mark.parametrize("interpolate", [False, True])
@pytest.mark.parametrize("discounting", DISCOUNTINGS)
def test_every_history_sums_to_one(tmp_path, discounting, interpolate, corpus):
    vocabulary, sequences = CORPORA[corpus]
    for order in ORDERS:
        assert_sound(build(tmp_path, sequences, vocabulary, order, discounting, interpolate), vocabulary, order)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(
    sequences=st.lists(st.text("abc", max_size=40).map(tokens), max_size=6),
    repeats=st.sampled_from([1, 2, 9]),
    vocabulary=st.sampled_from(["abc", "abcd"]),
    order=st.sampled_from(ORDERS),
    discounting=st.sampled_from([*DISCOUNTINGS, *(["kn"] if find_lmplz() else [])]),
    interpolate=st.booleans(),
)
def test_any_corpus_gives_a_sound_model(
    tmp_path_factory, sequences, repeats, vocabulary, order, discounting, interpolate
):
    model = build(tmp_path_factory.mktemp("lm"), sequences * repeats, vocabulary, order, discounting, interpolate)
    assert_sound(model, vocabulary, order)


# Nine tokens: a 5, b 3, c 1. Bigrams: ab 3, ba 2, aa 1, ac 1, ca 1, so n1 = 3 and n2 = 1.
WORKED = [tokens("abaabacab")]


def test_witten_bell_backs_off_by_worked_values(tmp_path):
    model = build(tmp_path, WORKED, "abcd", 2, "wb")
    # The unseen d is capped at a singleton's 1/12, and the rest of the freed 3/12 is renormalised away.
    assert distribution(model, "abcd", []) == close([0.5, 0.3, 0.1, 0.1])
    assert distribution(model, "abcd", tokens("a")) == close([1 / 8, 3 / 8, 1 / 8, 3 / 8])
    assert distribution(model, "abcd", tokens("b")) == close([2 / 3, 0.6 / 3, 0.2 / 3, 0.2 / 3])
    assert distribution(model, "abcd", tokens("d")) == close([0.5, 0.3, 0.1, 0.1])


def test_witten_bell_interpolates_by_worked_values(tmp_path):
    model = build(tmp_path, WORKED, "abcd", 2, "wb", interpolate=True)
    unigrams = (np.array([5, 3, 1, 0]) + 3 / 4) / 12
    assert distribution(model, "abcd", []) == close(unigrams)
    assert distribution(model, "abcd", tokens("a")) == close((np.array([1, 3, 1, 0]) + 3 * unigrams) / 8)


@pytest.mark.parametrize(
    ("discounting", "kept"),
    [("linear", [2 / 3, 2, 2 / 3]), ("absolute", [0.4, 2.4, 0.4])],  # d = 1 - 3/9; b = 3/5
)
def test_linear_and_absolute_by_worked_values(tmp_path, discounting, kept):
    model = build(tmp_path, WORKED, "abcd", 2, discounting)
    assert distribution(model, "abcd", tokens("a")) == close(np.array([*kept, 5 - sum(kept)]) / 5)


def test_good_turing_by_worked_values(tmp_path):
    # n1 = 10, n2 = 3 and n3 = 1, so K = 2, A = 0.3, d1 = 3/7 and d2 = 2/7.
    bigrams = {"ab": 1, "ac": 2, "ad": 3, "bc": 2, "bd": 2, "ef": 20} | {f"c{letter}": 1 for letter in "abcdefghi"}
    sequences = [tokens(bigram) for bigram, count in bigrams.items() for _ in range(count)]
    model = build(tmp_path, sequences, LETTERS, 2, "gt")
    assert distribution(model, LETTERS, tokens("a"))[1:4] == close(np.array([3 / 7, 4 / 7, 3]) / 6)
    assert distribution(model, LETTERS, tokens("e"))[5] == close(20 / 21)  # all above K, yet leaves some mass
    # Unigrams: 3 singletons and 17 unseen symbols among 78 tokens.
    assert distribution(model, LETTERS, [])[[0, 6, 25]] == close(np.array([7, 3 / 20, 3 / 20]) / 78)


@pytest.mark.parametrize("discounting", ["gt", "linear", "absolute"])
def test_an_order_without_singletons_uses_witten_bell(tmp_path, discounting):
    model = build(tmp_path, WORKED * 2, "abcd", 2, discounting)
    assert distribution(model, "abcd", tokens("a")) == close(np.array([2, 6, 2, 3]) / 13)


def test_a_history_followed_by_every_symbol_keeps_all_its_mass(tmp_path):
    assert distribution(build(tmp_path, WORKED, "abc", 2, "wb"), "abc", tokens("a")) == close([0.2, 0.6, 0.2])


@pytest.mark.skipif(not shutil.which("irstlm"), reason="IRSTLM is not installed (Debian's irstlm package)")
def test_witten_bell_agrees_with_irstlm(tmp_path):
    """IRSTLM smooths unigrams otherwise, so compare what each history keeps and frees, which they do not affect."""
    vocabulary = [*"abcdef", "end"]
    sequence = skewed(6, 300)
    (tmp_path / "text").write_text(" ".join(vocabulary[token] for token in sequence) + "\n")
    command = ["irstlm", "tlm", "-tr=text", "-n=3", "-lm=wb", "-ps=no", "-o=irstlm.arpa"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    # IRSTLM closes its text with a boundary symbol, which it counts as a successor.
    build(tmp_path, [np.append(sequence, 6)], vocabulary, 3, "wb", interpolate=True)

    def kept_and_freed(name):
        rows = [line.split("\t") for line in (tmp_path / name).read_text().splitlines() if "\t" in line]
        rows = [(tuple(row[1].split()), row) for row in rows if set(row[1].split()) <= set("abcdef")]
        probability = {words: 10 ** float(row[0]) for words, row in rows}
        freed = {words: 10 ** float(row[2]) for words, row in rows if len(row) == 3}
        longer = [words for words in probability if len(words) > 1]
        return {words: probability[words] - freed[words[:-1]] * probability[words[1:]] for words in longer}, freed

    for ours, theirs in zip(kept_and_freed("model.arpa"), kept_and_freed("irstlm.arpa"), strict=True):
        assert len(ours) > 20
        assert ours == pytest.approx(theirs, abs=2e-5)


def test_an_unknown_discounting_is_named():
    with pytest.raises(TonelidError, match="'katz'"):
        estimate(count_ngrams(WORKED, 3, 2), "katz", False)


@pytest.mark.parametrize("symbol", ["<s>", "<unk>", "two words", ""])
def test_a_symbol_that_arpa_cannot_hold_is_named(tmp_path, symbol):
    with pytest.raises(TonelidError, match=f"'{symbol}'"):
        build(tmp_path, WORKED, ["a", "b", symbol], 2, "wb")


@pytest.mark.parametrize("length", [0, 1, 512, 513, 200_000])
def test_long_sequences_do_not_drift(tmp_path, length):
    model = build(tmp_path, [skewed(4, 400)], "abcd", 5, "wb")
    text = TokenText(skewed(4, length), "abcd")
    each = model.token_log_likelihoods(text)
    assert len(each) == len(text) == length
    assert model.log_likelihood(text) == pytest.approx(each.sum(), rel=2e-6)


def test_loading_is_quiet(tmp_path, capfd):
    build(tmp_path, WORKED, "abc", 1, "wb")
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("damage", ["missing", "empty", "truncated", "binary"])
def test_a_damaged_file_is_named(tmp_path, damage):
    build(tmp_path, WORKED, "abc", 3, "wb")
    whole = (tmp_path / "model.arpa").read_bytes()
    path = tmp_path / "bad.arpa"
    if damage != "missing":
        path.write_bytes({"empty": b"", "truncated": whole[:-40], "binary": bytes(range(128, 256)) + b"\n"}[damage])
    with pytest.raises(TonelidError, match=r"bad\.arpa"):
        ArpaModel(path)


@needs_lmplz
@pytest.mark.parametrize("corpus", CORPORA)
def test_every_kneser_ney_history_sums_to_one(tmp_path, corpus):
    vocabulary, sequences = CORPORA[corpus]
    for order in ORDERS:
        assert_sound(build(tmp_path, sequences, vocabulary, order, "kn"), vocabulary, order)


@needs_lmplz
def test_kneser_ney_is_lmplz_given_that_the_sequence_goes_on(tmp_path):
    sequences = np.split(skewed(5, 300), 30)
    text = "".join(" ".join(LETTERS[token] for token in part) + "\n" for part in sequences)
    command = [find_lmplz(), "-o", "3", "-S", "20M", "--vocab_estimate", "9", "--discount_fallback", "--arpa", "own"]
    subprocess.run(command, input=text.encode(), cwd=tmp_path, check=True, capture_output=True)
    ours, theirs = build(tmp_path, sequences, "abcdef", 3, "kn"), ArpaModel(tmp_path / "own")
    for history in itertools.product(range(6), repeat=2):
        expected = distribution(theirs, "abcdef", history)  # the unseen f is its <unk>
        assert distribution(ours, "abcdef", history) == close(expected / expected.sum())


@needs_lmplz
def test_kneser_ney_repeats_and_leaves_only_its_model(tmp_path):
    for name in ("first", "second"):
        write_kneser_ney(tmp_path / name, np.split(skewed(26, 60_000), 100), LETTERS, 4)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["first", "second"]
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()


def test_a_missing_lmplz_gets_its_remedy(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(TonelidError, match=r"build_lmplz\.sh"):
        build(tmp_path, WORKED, "abc", 2, "kn")
