"""What is kept of an utterance once it has been heard."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from tonelid.arrays import Bools, Floats, Ints
from tonelid.features.runs import regions_of, steps_in
from tonelid.features.spectrum import FRAME_RATE

BROAD = "broad classes"  # among the recognisers; no label holds a space
EMBEDDING = "embedding"  # the vector that every encoder gives
MIDDLE = "middle"  # the first of Whisper's layers in the embedding, which is known before the others have run
DECODER_LOGITS, DECODER_STATE = "decoder logits", "decoder state"
LARGE_LOGITS = "large logits"  # a larger Whisper's, for the speech as a whole

T = TypeVar("T")


class Tokens(NamedTuple):
    units: Ints
    starts: Ints  # in frames of speech


@dataclass(frozen=True)
class Features:
    """An utterance with everything but its speech taken out. What no stream needs is left empty."""

    regions: Ints  # where the speech was: rows (start, end), in 10 ms steps from the start of the audio
    frames: Ints  # in bytes, as stored, so that cached and fresh features give the same answers
    f0: Floats  # for each 10 ms of speech
    level: Floats  # in dB, for each 10 ms of speech
    window_steps: Ints  # the length of each window that the encoder heard
    vectors: Mapping[str, Floats]  # by name: a vector for each window, end to end
    tokens: Mapping[str, Tokens] = field(default_factory=dict)  # by recogniser
    scout: "Features | None" = None  # the same speech as a smaller encoder heard it
    _memo: dict[object, Any] = field(default_factory=dict, init=False, compare=False)

    @property
    def seconds(self) -> float:
        return int(self.window_steps.sum()) / FRAME_RATE

    def steps(self) -> Ints:
        """Where in the audio each 10 ms of speech came from."""
        return steps_in(self.regions)

    def times(self) -> Floats:
        return self.steps() / FRAME_RATE

    def pooled(self, name: str = EMBEDDING) -> Floats:
        shares = (self.window_steps / self.window_steps.sum()).astype(np.float32)
        return np.asarray(shares @ self.vectors[name].reshape(len(shares), -1), dtype=np.float16)

    def windows(self) -> Iterator["Features"]:
        """Each window alone, with nothing but its vectors."""
        for index, steps in enumerate(self.window_steps[:, None]):
            vectors = {name: own.reshape(len(self.window_steps), -1)[index] for name, own in self.vectors.items()}
            yield replace(NO_FEATURES, window_steps=steps, vectors=vectors)

    def only(self, kept: Bools) -> "Features":
        """Just those of its windows, before any tokens are decoded."""
        if kept.all() or not kept.any():
            return self if kept.any() else NO_FEATURES
        steps = kept.repeat(self.window_steps)
        arrays: list[Any] = [self.frames, self.f0, self.level]
        frames, f0, level = (own[steps[:: len(steps) // len(own)]] if len(own) else own for own in arrays)
        return Features(
            regions_of(self.steps()[steps]).astype(np.int32),
            frames,
            f0,
            level,
            self.window_steps[kept],
            {name: own.reshape(len(kept), -1)[kept].ravel() for name, own in self.vectors.items()},
        )

    def memo(self, key: object, compute: Callable[[], T]) -> T:
        """Systems share their streams' work through this."""
        if key not in self._memo:
            self._memo[key] = compute()
        return cast(T, self._memo[key])


_NOTHING = np.zeros(0, np.float16)
NO_FEATURES = Features(np.zeros((0, 2), np.int32), np.zeros(0, np.int8), _NOTHING, _NOTHING, np.zeros(0, np.int32), {})


def join_features(parts: Sequence[Features], stride: int = 1) -> Features:
    """Pieces of speech as one utterance. `stride` is the number of steps in a frame."""
    if len(parts) < 2:
        return parts[0] if parts else NO_FEATURES
    names = ("regions", "frames", "f0", "level", "window_steps")
    arrays = {name: np.concatenate([getattr(part, name) for part in parts]) for name in names}
    vectors = {name: np.concatenate([part.vectors[name] for part in parts]) for name in parts[0].vectors}
    offsets = np.cumsum([0, *(len(part.level) for part in parts[:-1])]) // stride
    tokens = {
        name: Tokens(
            np.concatenate([part.tokens[name].units for part in parts]),
            np.concatenate([part.tokens[name].starts + offset for part, offset in zip(parts, offsets, strict=True)]),
        )
        for name in parts[0].tokens
    }
    scouts = [part.scout for part in parts if part.scout and part.scout.seconds]
    return Features(**arrays, vectors=vectors, tokens=tokens, scout=join_features(scouts) if scouts else None)
