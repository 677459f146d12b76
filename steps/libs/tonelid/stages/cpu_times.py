"""Each system's CPU time over audio time. Stage 3 times the listening, so that stage 7 need hear no audio."""

import time
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

from tonelid.arrays import Floats
from tonelid.audio.conforming import SAMPLE_RATE
from tonelid.data.utterance_audio import audio_source
from tonelid.experiment.feature_cache import load_split
from tonelid.experiment.work import Work
from tonelid.files import read_json, write_json
from tonelid.needs import F0, Needs
from tonelid.streams.extractor import Extractor

_TIMED_SECONDS = 30


def time_listening(work: Work) -> Callable[[str], None]:
    extractor, source = Extractor(work.features, work.hmm, work.settings.device), audio_source(work.data)

    def listen(samples: Floats, needs: Needs = work.needs) -> None:
        extractor.extract(extractor.frontend.sampled_passages(samples), needs)

    def time_set(name: str) -> None:
        speech = {item.id: features.seconds for item, features in load_split(work, "test") if item.set == name}
        step = max(round(sum(speech.values()) / _TIMED_SECONDS), 1)
        trials = {trial: source(name, trial) for trial in list(speech)[::step]}
        listen(trials[max(trials, key=speech.__getitem__)])  # loads the encoder and the compiled decoder
        listening = [_seconds(partial(listen, needs=own), trials.values()) for own in (work.needs - {F0}, work.needs)]
        audio = sum(map(len, trials.values())) / SAMPLE_RATE
        write_json(work.cpu_times(work.tokens, name), {"trials": list(trials), "audio": audio, "listening": listening})

    return time_set


def time_systems(work: Work, name: str, systems: Mapping[str, tuple[bool, Callable[[str], object]]]) -> None:
    """Each system is given as whether it needs F0, and a function that decides the trial of an id afresh."""
    if work.cpu_times(work.tokens, name).exists():  # it is among the logs, which may have been cleared
        record = read_json(work.cpu_times(work.tokens, name))
        shares = {
            system: (record["listening"][pitch] + _seconds(decide, record["trials"])) / record["audio"]
            for system, (pitch, decide) in systems.items()
        }
        write_json(work.cpu_times(work.scores, name), shares)


def _seconds(function: Callable[[Any], object], inputs: Iterable[Any]) -> float:
    started = time.process_time()
    for one in inputs:
        function(one)
    return time.process_time() - started
