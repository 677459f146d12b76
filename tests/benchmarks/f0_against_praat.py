"""Our F0 against Praat's on training clips, clean and at 8 kHz. Needs praat-parselmouth.

Usage: python tests/benchmarks/f0_against_praat.py WORK_DIR
"""

import sys
from pathlib import Path

import common  # noqa: F401  # isort: skip
import numpy as np
import parselmouth

from tonelid.audio.recording import read_audio
from tonelid.audio.telephone import through_telephone
from tonelid.data.datadir import read_data_dir
from tonelid.experiment.work import Work
from tonelid.features.f0 import track_f0
from tonelid.features.passages import spoken_passages
from tonelid.features.pitch_contour import Cleaning


def praat(samples, settings):
    pitch = parselmouth.Sound(samples, 16000).to_pitch(0.01, settings.f0_min_hz, settings.f0_max_hz)
    return np.nan_to_num([pitch.get_value_at_time(0.01 * frame + 0.005) for frame in range(len(samples) // 160)])


def main(work):
    settings = work.settings
    clips = [read_audio(Path(one.source)) for one in read_data_dir(work.data / "train")[::6]]
    clips = [speech.samples for clip in clips for speech in spoken_passages([clip])]
    reference = np.concatenate([praat(clip, settings) for clip in clips])
    print(f"{len(clips)} clips, {np.count_nonzero(reference)} frames that Praat calls voiced")
    channels = {"clean": lambda x: x, "8 kHz": lambda x: through_telephone(x, None)}
    channels["8 kHz, 300 to 3400 Hz"] = lambda x: through_telephone(x, (300, 3400))
    for name, channel in channels.items():
        raw = [track_f0(channel(clip), settings.f0_min_hz, settings.f0_max_hz) for clip in clips]
        for stage, tracks in (("raw", raw), ("cleaned", map(Cleaning.from_settings(settings).apply, raw))):
            ours = np.concatenate(list(tracks))
            both = (ours > 0) & (reference > 0)
            octaves = np.abs(np.log2(ours[both] / reference[both]))
            print(
                f"{name}, {stage}: voicing agrees {np.mean((ours > 0) == (reference > 0)):.1%}, "
                f"over 20% off {np.mean(octaves > np.log2(1.2)):.1%}, "
                f"an octave off {np.mean(abs(octaves - 1) < 0.15):.1%}, "
                f"median gap {1200 * np.median(octaves):.0f} cents"
            )


if __name__ == "__main__":
    main(Work(Path(sys.argv[1])))
