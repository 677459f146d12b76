"""A container's clock and channel layout, and files that merely contain audio."""

import shutil
import subprocess
import tarfile
import zipfile
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from test_audio import patched
from test_odd_audio import made
from tonelid.audio.container_clock import ContainerClock
from tonelid.audio.folders import find_audio
from tonelid.audio.recording import Recording, read_audio
from tonelid.audio.spans import SpanReader
from tonelid.errors import TonelidError

pytestmark = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")
seeded = settings(derandomize=True, database=None, max_examples=50, deadline=None)


def run_ffmpeg(*words):
    subprocess.run(["ffmpeg", "-nostdin", "-v", "error", *map(str, words)], check=True)


def find_audible_spans(samples):
    is_audible = np.abs(samples[: len(samples) // 160 * 160]).reshape(-1, 160).max(axis=1) > 0.03
    return (np.flatnonzero(np.diff(is_audible, prepend=False, append=False)) / 100).tolist()


def align_timestamps(timestamps):
    """Return the output time of each frame of 20 ms that is kept, and the clock."""
    clock = ContainerClock(0.0)
    position = 0.0
    times = []
    for item in clock.align_frames(SimpleNamespace(time=time, samples=20, sample_rate=1000) for time in timestamps):
        if isinstance(item, float):
            position += item
        else:
            times.append(position)
            position += 0.02
    return np.array(times), clock


@pytest.mark.parametrize("suffix", ["mkv", "mp4", "ts"])
def test_delayed_audio_starts_when_player_plays_it(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    video = ("-f", "lavfi", "-i", "color=s=16x16:d=8")
    run_ffmpeg(*video, "-itsoffset", 4.9, "-f", "lavfi", "-i", "sine=d=3", "-c:a", "aac", path)
    recording = Recording(path)
    assert find_audible_spans(recording.read()) == pytest.approx([4.9, 7.9], abs=0.1)
    assert (recording.seconds, recording.warning) == (pytest.approx(7.9, abs=0.1), None)


@pytest.mark.parametrize(("suffix", "codec"), [("ts", "aac"), ("mkv", "aac"), ("webm", "libopus"), ("ogg", "libopus")])
def test_timestamp_gap_is_silence_and_not_damage(tmp_path, suffix, codec):
    options = ("-af", "asetpts='PTS+gte(T,2)*10/TB'", "-c:a", codec, "-page_duration", 20000)
    recording = Recording(made(tmp_path / f"a.{suffix}", 5, *options))
    assert find_audible_spans(recording.read()) == pytest.approx([0, 2, 12, 15], abs=0.15)
    assert (recording.seconds, recording.warning) == (pytest.approx(15, abs=0.1), None)


@pytest.mark.parametrize("suffix", ["webm", "opus"])
def test_damage_that_demuxer_skips_is_reported_and_keeps_later_times(tmp_path, suffix):
    data = made(tmp_path / f"a.{suffix}", 20, "-cluster_time_limit", 1000).read_bytes()
    recording = Recording(patched(data, len(data) // 2, bytes(20000)))
    assert recording.measure_duration() == pytest.approx(20, abs=0.2)
    assert "could not be decoded" in recording.warning


def test_absurd_timestamp_is_not_filled(tmp_path):
    recording = Recording(made(tmp_path / "a.mkv", 4, "-af", "asetpts='PTS+gte(T,2)*72000/TB'", "-c:a", "aac"))
    assert recording.measure_duration() == pytest.approx(4, abs=0.1)
    assert "jump by 72000 s" in recording.warning


@pytest.mark.parametrize("error_seconds", [-600, 600])
def test_one_corrupt_timestamp_moves_nothing(error_seconds):
    timestamps = np.arange(100) * 0.02
    assert align_timestamps(timestamps + error_seconds * (np.arange(100) == 50))[0] == pytest.approx(timestamps)


def test_clock_reset_loses_no_audio():
    assert align_timestamps(np.tile(np.arange(100) * 0.02, 2))[0] == pytest.approx(np.arange(200) * 0.02)


@seeded
@given(st.lists(st.floats(-0.5, 100), min_size=1, max_size=6))
def test_output_follows_timestamps_after_any_jumps(jumps):
    timestamps = np.arange(100 * (len(jumps) + 1)) * 0.02 + np.repeat(np.cumsum([0, *jumps]), 100)
    assert align_timestamps(timestamps)[0][-1] == pytest.approx(timestamps[-1], abs=0.101)


def test_inserted_silence_is_bounded():
    times, clock = align_timestamps(np.arange(1000) * 3000.0)
    assert len(times) == 1000
    assert times[-1] < 3600 + 11 * 20
    assert clock.ignored_seconds > 2.9e6


@pytest.mark.parametrize(
    ("layout", "suffix"), [("5.1", "ac3"), ("5.1", "wav"), ("5.1", "opus"), ("7.1", "m4a"), ("5.1", "mka")]
)
def test_surround_mix_favors_center(tmp_path, layout, suffix):
    expressions = ["0.2*sin(2*PI*300*t)"] * (6 if layout == "5.1" else 8)
    expressions[2] = "0.2*sin(2*PI*700*t)"
    codec = ("-c:a", "pcm_s16le") if suffix == "mka" else ()  # which has no layout there
    run_ffmpeg(
        "-f", "lavfi", "-i", f"aevalsrc={'|'.join(expressions)}:c={layout}:d=2", *codec, tmp_path / f"a.{suffix}"
    )
    spectrum = np.abs(np.fft.rfft(read_audio(tmp_path / f"a.{suffix}")[8000:24000]))
    assert spectrum[700] > spectrum[300] > 0.1 * spectrum[700]
    assert read_audio(tmp_path / f"a.{suffix}", channel=0)[8000:24000].max() == pytest.approx(0.2, abs=0.03)


def test_independent_channels_are_told_from_two_microphones():
    random = np.random.default_rng(0)
    first, second = (random.normal(size=80000) * random.uniform(0, 0.2, 20).repeat(4000) for _ in range(2))
    dependent = (np.roll(first, 80) / 2, -first, 0 * first, random.normal(size=80000) / 100)
    for other, expected in ((second, [0, 1]), (second / 200, [0, 1]), *((other, []) for other in dependent)):
        recording = Recording(np.c_[first, other], 16000)
        recording.measure_duration()
        assert recording.find_independent_channels() == expected


def test_archives_of_audio_are_not_audio(tmp_path):
    clip = made(tmp_path / "a.mp3", 3)
    (tmp_path / "shards").mkdir()
    for name in ("shard.tar", "no-suffix"):
        with tarfile.open(tmp_path / "shards" / name, "w") as archive:
            archive.add(clip, "a.mp3")
    with zipfile.ZipFile(tmp_path / "shards/shard.zip", "w") as archive:
        archive.write(clip, "a.mp3")
    (tmp_path / "shards/shard.tfrecord").write_bytes(b"a record's header" + clip.read_bytes())
    assert find_audio(tmp_path / "shards") == []
    for path in (tmp_path / "shards").iterdir():
        with pytest.raises(TonelidError, match=r"is an archive|not a known audio format"):
            read_audio(path)


@seeded
@given(st.lists(st.tuples(st.integers(0, 700_000), st.integers(1, 400_000)), min_size=1, max_size=4))
def test_spans_equal_slices_in_any_order(spans):
    samples = np.arange(600_000, dtype=np.float32)
    reader = SpanReader(Recording(samples, 16000))
    for start, length in spans:
        blocks = reader.read_span(start / 16000, (start + length) / 16000)
        np.testing.assert_array_equal(np.concatenate([samples[:0], *blocks]), samples[start : start + length])


def test_early_span_decodes_only_the_start():
    reader = SpanReader(Recording(np.zeros(16000 * 600, np.float32), 16000))
    assert sum(map(len, reader.read_span(0, 8))) == 8 * 16000
    assert reader.decoded_count < 30 * 16000
