"""Modified Kneser-Ney models, estimated by KenLM's lmplz.

lmplz models sentences, and knows only the symbols that it saw. Its model is therefore conditioned on the next token
being in the vocabulary, so that it scores cuts of speech on the same terms as the other discountings.
"""

import re
import shutil
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from tonelid.arrays import Floats, Ints
from tonelid.errors import TonelidError
from tonelid.ngram.arpa import write_arpa
from tonelid.ngram.counts import Counts, count_ngrams
from tonelid.ngram.estimate import BackoffModel, estimate

_BOUNDARY, _UNKNOWN = -1, -2
_FLOOR = 1e-9  # lmplz accepts a discount of exactly 0, which leaves a history no mass to back off with


def find_lmplz() -> Path | None:
    found = shutil.which("lmplz")
    return Path(found) if found else None


def write_kneser_ney(path: Path, sequences: Iterable[Ints], vocabulary: Sequence[str], order: int) -> None:
    parts = [part for part in sequences if len(part)]
    # lmplz cannot estimate an order of which it has no n-gram.
    counts = count_ngrams(parts, len(vocabulary), min(order, max(map(len, parts), default=1)))
    if parts:
        model = _normalise(_read(_run_lmplz(parts, counts, path), counts))
    else:
        model = estimate(counts, "wb", interpolate=True)  # uniform
    write_arpa(path, model, vocabulary)


def _run_lmplz(sequences: Sequence[Ints], counts: Counts, path: Path) -> bytes:
    """The ARPA text of a model whose words are the token numbers."""
    lmplz = find_lmplz()
    if lmplz is None:
        raise TonelidError("Kneser-Ney models need lmplz; run utils/build_lmplz.sh")
    # Clearing memory is most of a small model's cost; with too little, lmplz merely sorts on disk.
    megabytes = min(2 + counts.tokens * counts.order // 50_000, 256)
    options = {
        "order": counts.order,
        "memory": f"{megabytes}M",
        "sort_block": "64K",
        "vocab_estimate": counts.vocabulary_size + 3,
        "vocab_pad": counts.vocabulary_size + 1,  # <unk> then gets the share of one unseen symbol
        "temp_prefix": path.absolute(),
    }
    command = [str(lmplz), *(f"--{name}={value}" for name, value in options.items()), "--discount_fallback"]
    text = "".join(" ".join(map(str, tokens.tolist())) + "\n" for tokens in sequences)
    result = subprocess.run(command, input=text.encode(), capture_output=True, check=False)
    if result.returncode:
        reason = result.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise TonelidError(f"{path}: {lmplz} failed with status {result.returncode}: {reason}")
    return result.stdout


def _read(arpa: bytes, counts: Counts) -> BackoffModel:
    """The n-grams free of sentence boundaries, which are exactly those of `counts`."""
    for word, number in ((b"<s>", _BOUNDARY), (b"</s>", _BOUNDARY), (b"<unk>", _UNKNOWN)):
        arpa = arpa.replace(word, b"%d" % number)
    probabilities, backoffs = [], []
    for n, section in enumerate(re.split(rb"\\(?:\d-grams:|end\\)", arpa)[1:-1], start=1):
        has_backoff = n < counts.order
        rows = np.fromstring(section, sep=" ").reshape(-1, 1 + n + has_backoff)
        words = rows[:, 1 : n + 1].astype(np.int64)
        plain = (words >= 0).all(axis=1)
        codes = counts.ngrams[n - 1].codes
        table = np.zeros((len(codes), rows.shape[1]))
        if n == 1:
            table[:] = rows[words[:, 0] == _UNKNOWN]
        table[np.searchsorted(codes, words[plain] @ counts.vocabulary_size ** np.arange(n)[::-1])] = rows[plain]
        probabilities.append(np.maximum(10 ** table[:, 0], _FLOOR))
        if has_backoff:
            backoffs.append(np.maximum(10 ** table[:, -1], _FLOOR))
    return BackoffModel(counts, tuple(probabilities), tuple(backoffs))


def _normalise(model: BackoffModel) -> BackoffModel:
    """Divide each history's distribution by its sum over the vocabulary."""
    ngrams, raw = model.counts.ngrams, model.probabilities
    totals: Floats = raw[0].sum(keepdims=True)
    probabilities, backoffs = [raw[0] / totals], []
    for index, backoff in enumerate(model.backoffs, start=1):
        history, suffix = ngrams[index].history, ngrams[index].suffix
        lower_totals = totals[ngrams[index - 1].suffix]
        lower_unseen = np.maximum(lower_totals - np.bincount(history, raw[index - 1][suffix], len(backoff)), 0)
        totals = np.bincount(history, raw[index], len(backoff)) + backoff * lower_unseen
        probabilities.append(raw[index] / totals[history])
        backoffs.append(backoff * lower_totals / totals)
    return BackoffModel(model.counts, tuple(probabilities), tuple(backoffs))
