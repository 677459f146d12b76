"""Audio as people really have it: joined, cut, renamed, raw, in several tracks or piped."""

import io
import os
import shutil
import struct
import subprocess
import threading

import av
import numpy as np
import pytest
import soundfile

from recipe_helpers import CORPORA
from test_audio import encoded, patched, tone
from tonelid.audio.conforming import Conformer
from tonelid.audio.folders import find_audio
from tonelid.audio.recording import Recording, read_audio
from tonelid.corpus.parts import wav_scp_value
from tonelid.errors import TonelidError

pytestmark = pytest.mark.skipif(not shutil.which("ffmpeg") or not shutil.which("sox"), reason="needs ffmpeg and sox")


def made(path, seconds, *options, hz=440):
    source = ["-f", "lavfi", "-i", f"sine={hz}:d={seconds}:r=48000"]
    subprocess.run(["ffmpeg", "-nostdin", "-v", "error", *source, *map(str, options), path], check=True)
    return path


def heard(source, **options):
    """Seconds, the pitch of the last full second, and the warning."""
    recording = Recording(source, **options)
    samples = recording.read()
    return len(samples) / 16000, np.abs(np.fft.rfft(samples[-20000:-4000])).argmax(), recording.warning


@pytest.mark.parametrize("suffix", ["mp3", "ogg", "opus", "flac", "wav", "m4a", "aac"])
@pytest.mark.parametrize("form", [("-ar", 16000), ("-ar", 48000, "-ac", 2)])
def test_joined_files_are_heard_to_the_end(tmp_path, capfd, suffix, form):
    parts = made(tmp_path / f"a.{suffix}", 2, "-ar", 16000), made(tmp_path / f"b.{suffix}", 5, *form, hz=700)
    joined = io.BytesIO(b"".join(part.read_bytes() for part in parts))
    assert heard(joined) == (pytest.approx(7, abs=0.25), 700, None)
    assert capfd.readouterr().err == ""


def test_opus_made_from_vorbis(tmp_path):
    vorbis, opus = made(tmp_path / "a.ogg", 3, "-ar", 16000), tmp_path / "a.opus"
    subprocess.run(["ffmpeg", "-nostdin", "-v", "error", "-i", vorbis, opus], check=True)
    assert heard(opus) == (pytest.approx(3, abs=0.05), 440, None)


@pytest.mark.parametrize("suffix", ["wav", "aiff", "au", "w64", "flac", "mp3", "m4a", "webm"])
def test_a_cut_file_says_how_much_is_lost(tmp_path, suffix):
    data = made(tmp_path / f"a.{suffix}", 20, "-movflags", "faststart").read_bytes()
    seconds, pitch, warning = heard(io.BytesIO(data[: len(data) // 2]))
    assert (seconds, pitch) == (pytest.approx(10, abs=1), 440)
    assert float(warning.split()[4]) == pytest.approx(20 - seconds, abs=0.2)


@pytest.mark.parametrize("suffix", ["aac", "ogg", "opus"])
def test_a_cut_file_that_states_no_length_says_where_it_ends(tmp_path, suffix):
    data = made(tmp_path / f"a.{suffix}", 20).read_bytes()
    seconds, _, warning = heard(io.BytesIO(data[: len(data) // 2 + 1]))
    assert f"after the first {seconds:.1f} s" in warning


def test_a_hole_keeps_later_times(tmp_path):
    data = made(tmp_path / "a.m4a", 10, "-movflags", "faststart").read_bytes()
    seconds, pitch, warning = heard(io.BytesIO(patched(data, len(data) // 2, bytes(9000))))
    assert (seconds, pitch, float(warning.split()[4])) == (pytest.approx(10, abs=0.05), 440, pytest.approx(1, abs=0.2))


def test_amr_with_silence_frames(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.r_[tone(8000), np.zeros(16000), tone(8000)], 8000)
    subprocess.run(["sox", tmp_path / "a.wav", "-t", "amr-nb", tmp_path / "a.amr"], check=True)
    assert heard(tmp_path / "a.amr")[:2] == (pytest.approx(6, abs=0.1), 440)


def test_a_wav_whose_recorder_was_switched_off():
    data = patched(patched(encoded(tone(seconds=5)), 4, struct.pack("<I", 32036)), 40, struct.pack("<I", 32000))
    assert heard(io.BytesIO(data)) == (5, 440, None)


@pytest.mark.parametrize(
    ("suffix", "options"),
    [
        ("gsm", "-ar 8000 -f gsm"),
        ("ulaw", "-ar 8000 -f mulaw"),
        ("ALAW", "-ar 8000 -f alaw"),
        ("sln16", "-ar 16000 -f s16le"),
        ("g722", "-ar 16000 -f g722"),
        ("g726-32", "-ar 8000 -b:a 32k -f g726le"),
        ("ulaw", "-f wav"),
    ],
)
def test_raw_formats_by_suffix(tmp_path, suffix, options):
    assert heard(made(tmp_path / f"a.{suffix}", 3, *options.split())) == (pytest.approx(3, abs=0.05), 440, None)


def test_the_default_track_or_the_chosen_one(tmp_path, capfd):
    second = ["-f", "lavfi", "-i", "sine=700:d=2", "-map", 0, "-map", 1]
    path = made(tmp_path / "a.mkv", 2, *second, "-disposition:a:0", 0, "-disposition:a:1", "default")
    assert heard(path)[1] == 700
    assert "tracks 0, 1" in capfd.readouterr().err
    assert heard(path, track=0)[1] == 440
    with pytest.raises(TonelidError, match="no audio track 2"):
        heard(path, track=2)


def test_mixing_never_cancels_however_the_blocks_are_cut():
    stereo = np.r_[np.c_[tone(), tone()], np.c_[tone(), -tone()]]
    np.testing.assert_allclose(read_audio(stereo, 16000), np.tile(tone(), 2), atol=1e-6)
    conformer = Conformer()
    pieces = [*(conformer.push(block, 44100) for block in np.array_split(stereo, 97)), conformer.flush()]
    np.testing.assert_array_equal(np.concatenate(pieces), read_audio(stereo, 44100))


def test_a_folder_gives_audio_of_any_name_and_counts_the_rest(tmp_path, capfd):
    names = {"talk.wmv": "asf", "no-suffix": "wav", "a.3ga": "mp4", "b.mts": "mpegts", "c.mpga": "mp3"}
    for name, container in names.items():
        made(tmp_path / name, 1, "-f", container)
    (tmp_path / "notes.txt").write_text("words\n" * 999)
    (tmp_path / "noise.bin").write_bytes(np.random.default_rng(0).bytes(99999))
    assert {path.name for path in find_audio(tmp_path)} == names.keys()
    assert "left out 2 " in capfd.readouterr().err


def test_pcm_sphere_with_shorten_needs_no_other_program(tmp_path):
    (tmp_path / "a.wav").write_text("NIST_1A\n   1024\nsample_coding -s26 pcm,embedded-shorten-v1.09\nend_head\n")
    assert wav_scp_value(tmp_path / "a.wav") == str(tmp_path / "a.wav")


def test_a_live_pipe_of_m4a_with_its_index_last(tmp_path):
    data, (output, feed) = made(tmp_path / "a.m4a", 30).read_bytes(), os.pipe()

    def send():
        with os.fdopen(feed, "wb") as pipe:
            pipe.write(data)

    threading.Thread(target=send).start()
    with os.fdopen(output, "rb") as pipe:
        assert heard(pipe, live=True) == (pytest.approx(30, abs=0.05), 440, None)


def test_odd_tags_are_passed_over_quietly(tmp_path, capfd):
    data = made(tmp_path / "a.mp3", 2, "-id3v2_version", 0).read_bytes()
    tag = b"ID3\x03\0\0\0\0\0\x14COMM\0\0\0\x02\0\0\x07\xff" + bytes(8)
    latin = made(tmp_path / "a.ogg", 2, "-metadata", os.fsdecode(b"title=caf\xe9"))
    assert [heard(source)[1:] for source in (io.BytesIO(tag + data), latin)] == [(440, None)] * 2
    assert capfd.readouterr().err == ""


def test_python_integers_and_lists_are_samples():
    samples = (tone() * 32767).astype(np.int16)
    for other in (samples.tolist(), np.array(samples.tolist()), samples.astype(np.int32) << 16):
        np.testing.assert_array_equal(read_audio(other, 16000), read_audio(samples, 16000))
    for wrong, rate in ((None, 16000), ([[1], [1, 2]], 16000), (b"RIFF", 16000), (samples, None), (samples, "fast")):
        with pytest.raises(TonelidError, match="samples"):
            read_audio(wrong, rate)


@pytest.mark.skipif(not CORPORA.is_dir(), reason="needs the real corpora")
def test_real_files_last_as_long_as_ffmpeg_says():
    for path in sorted(path for path in CORPORA.rglob("*") if path.suffix in (".mp3", ".ogg", ".opus"))[::10]:
        with av.open(str(path)) as container:
            assert heard(path)[::2] == (pytest.approx(container.duration / 1e6, abs=0.1), None), path
