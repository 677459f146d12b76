"""A few seconds of a clip, small enough to go inside the page."""

import io
from base64 import b64encode
from functools import cache

import soundfile

from tonelid.audio.conforming import SAMPLE_RATE
from tonelid.data.utterance_audio import audio_source
from tonelid.errors import TonelidError
from tonelid.experiment.work import Work

_MOST_SAMPLES = 6 * SAMPLE_RATE
_PEAK = 0.7


class Sounds:
    def __init__(self) -> None:
        self._source = cache(audio_source)

    def of(self, work: Work, name: str, item: str) -> str:
        """The middle of an item of a set, as MP3 in base 64. Empty if its audio is gone, or it has none."""
        if work.settings.input != "speech" or "MP3" not in soundfile.available_formats():
            return ""
        try:
            samples = self._source(work.data)(name, item)
        except TonelidError:
            return ""
        samples = samples[max(len(samples) - _MOST_SAMPLES, 0) // 2 :][:_MOST_SAMPLES]
        mp3 = io.BytesIO()  # every browser plays it, and unlike Ogg it is the same in every run
        soundfile.write(mp3, samples * (_PEAK / max(float(abs(samples).max()), 0.01)), SAMPLE_RATE, format="MP3")
        return b64encode(mp3.getvalue()).decode()
