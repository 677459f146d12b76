from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage
from scipy.signal import fftconvolve

from test_encoder import tiny  # noqa: F401
from tonelid.audio import augment
from tonelid.audio.recording import read_audio
from tonelid.features.frontend import Frontend
from tonelid.features.mfcc import MfccEncoder
from tonelid.features.moving import moving_max, moving_mean
from tonelid.features.whisper.checkpoint import find_checkpoint
from tonelid.features.whisper.whisper_encoder import WhisperEncoder
from tonelid.needs import PHONES
from tonelid.phonetics.espeak import Speaker, synthesise

TIME = np.arange(40 * 16000) / 16000
NOISE = np.random.default_rng(0).normal(size=len(TIME))
HOLD_MUSIC = sorted(Path("/usr/share/asterisk/moh").glob("*.wav"))


def tones(*frequencies):
    return 0.1 * sum(np.sin(2 * np.pi * hz * TIME) for hz in frequencies)


def melody():
    hz = 220 * 2 ** (np.random.default_rng(0).integers(12, size=100) / 12)[(TIME / 0.4).astype(int)]
    return 0.1 * np.exp(-6 * (TIME % 0.4)) * sum(np.sin(2 * np.pi * k * hz * TIME) / k for k in range(1, 6))


NOT_SPEECH = {
    "zeros": 0 * TIME,
    "faint noise": 1e-3 * NOISE,
    "bursts of noise": 0.1 * NOISE * (TIME % 1 < 0.3),
    "ringing": tones(440, 480) * (TIME % 6 < 2) + 1e-3 * NOISE,
    "double ringing": tones(400, 450) * (TIME % 3 < 1) * (abs(TIME % 3 - 0.5) > 0.1),
    "busy": tones(425) * (TIME % 0.5 < 0.25),
    "melody": melody(),
}


@pytest.fixture(scope="module", params=["light", "probe"])
def frontend(request):
    if request.param == "light":
        return Frontend(MfccEncoder(3800), 3800, 60, 450)
    request.getfixturevalue("tiny")
    return Frontend(WhisperEncoder(find_checkpoint("openai/whisper-tiny", 0)), 3800, 60, 450)


@pytest.fixture
def extract(frontend):
    return lambda samples: frontend.extract(frontend.sampled_passages(samples), [PHONES])


@pytest.fixture(scope="module")
def speech():
    spoken = synthesise(
        "The north wind and the sun were arguing about who was stronger.", "eng", Speaker("m1", 50, 50, 160)
    )
    return read_audio(spoken.samples, spoken.rate)


@pytest.mark.parametrize("name", NOT_SPEECH)
def test_other_sounds_are_dropped_and_speech_after_them_is_kept(extract, name, speech):
    assert extract(NOT_SPEECH[name]).seconds == 0
    features = extract(np.r_[NOT_SPEECH[name], speech, speech])
    assert features.times()[0] > 36  # the detector looks 1.5 s each way
    assert features.seconds > 1.3 * extract(speech).seconds > 3


@pytest.mark.skipif(not HOLD_MUSIC, reason="needs Debian's asterisk-moh-opsound-wav")
def test_hold_music_is_dropped(extract):
    for path in HOLD_MUSIC:
        music = read_audio(path)[: 60 * 16000]
        assert extract(music).seconds < 0.03 * len(music) / 16000, path


def test_level_offset_and_block_size_change_nothing(frontend, extract, speech):
    long = np.tile(speech, 20)
    plain = extract(long)
    assert abs(extract(long / 32 + 0.2).seconds - plain.seconds) < 0.02 * plain.seconds
    assert (frontend.extract(frontend.passages(np.array_split(long, 37)), [PHONES]).regions == plain.regions).all()


def test_exact_zeros_inside_speech_give_finite_features(frontend, extract, speech):
    features = extract(np.r_[speech, np.zeros(16000), speech])
    assert features.seconds > 4
    assert np.isfinite(frontend.observations(features)).all()


@pytest.mark.parametrize("noise", [0, 0.3])
def test_speech_in_a_ringing_room_is_kept(extract, speech, noise):
    rng = np.random.default_rng(0)
    room = np.r_[1, 0.06 * rng.normal(size=8000) * np.exp(-np.arange(8000) / 1400)]  # 0.6 s of reverberation
    heard = fftconvolve(np.tile(speech, 4), room)
    assert extract(heard + noise * heard.std() * rng.normal(size=len(heard))).seconds > 3 * extract(speech).seconds


@pytest.mark.parametrize("length", [1, 30, 500])
@pytest.mark.parametrize("size", [3, 50, 301])
def test_moving_statistics_are_scipys(length, size):
    values = np.random.default_rng(0).standard_normal(length, np.float32)
    np.testing.assert_allclose(moving_mean(values, size), ndimage.uniform_filter1d(values, size), atol=1e-5)
    np.testing.assert_array_equal(moving_max(values, size), ndimage.maximum_filter1d(values, size))


@pytest.mark.parametrize("damage", ["echo", "music", "clipping"])
def test_speech_in_a_hall_under_music_or_clipped_is_kept(extract, speech, damage):
    random, long = np.random.default_rng(0), np.tile(speech, 2)
    heard = {
        "echo": augment.echo(long, random, 2.0),
        "music": augment.mix(long, random, melody().astype(np.float32), 5),
        "clipping": augment.clip(long, 40),
    }
    assert extract(heard[damage]).seconds > 1.2 * extract(speech).seconds


def test_long_music_does_not_crowd_out_a_little_speech(extract, speech):
    music = np.tile(melody(), 15)
    assert extract(np.r_[music[: 29 * 16000 * 3], np.tile(speech, 8), music]).seconds > 15
