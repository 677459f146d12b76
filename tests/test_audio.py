import io
import struct
from dataclasses import replace

import av
import numpy as np
import pytest
import soundfile

from tonelid.audio import decoders
from tonelid.audio.recording import Recording, read_audio, write_wav
from tonelid.data.datadir import Utterance
from tonelid.data.utterance_audio import UtteranceOpener, open_wav_scp
from tonelid.errors import TonelidError


def tone(rate=16000, seconds=2):
    return 0.5 * np.sin(2 * np.pi * 440 * np.arange(rate * seconds) / rate)


def encoded(samples, rate=16000, kind="WAV", subtype=None):
    file = io.BytesIO()
    soundfile.write(file, samples, rate, subtype, format=kind)
    return file.getvalue()


def encode_with_ffmpeg(path, codec, samples, options=None):
    with av.open(str(path), "w", options=options or {}) as container:
        stream = container.add_stream(codec, rate=48000, layout="stereo")
        frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples.T, np.float32), "fltp", "stereo")
        frame.sample_rate = 48000
        container.mux(stream.encode(frame) + stream.encode(None))


@pytest.mark.parametrize(
    ("rate", "kind", "subtype"),
    [(8000, "WAV", "PCM_U8"), (16000, "NIST", None), (44100, "FLAC", None), (48000, "MP3", None), (22050, "OGG", None)],
)
def test_formats_give_the_same_signal_quietly(tmp_path, capfd, rate, kind, subtype):
    path = tmp_path / "a b 语.raw"
    path.write_bytes(encoded(tone(rate), rate, kind, subtype))
    samples = read_audio(path)
    assert (samples.dtype, len(samples)) == (np.float32, pytest.approx(32000, abs=300))
    np.testing.assert_allclose(samples[2000:30000], tone()[2000:30000], atol=0.03)
    np.testing.assert_array_equal(read_audio(io.BytesIO(path.read_bytes())), samples)
    assert capfd.readouterr().err == ""


def test_mp3_in_blocks_equals_mp3_whole(monkeypatch):
    data = encoded(tone(48000), 48000, "MP3")
    monkeypatch.setattr(decoders, "BLOCK_SAMPLES", 5000)
    blocks = list(Recording(io.BytesIO(data)))
    assert len(blocks) > 5
    np.testing.assert_allclose(np.concatenate(blocks), read_audio(*soundfile.read(io.BytesIO(data))), atol=1e-4)


@pytest.mark.parametrize("order", [1, -1])
def test_untagged_variable_rate_mp3_is_read_to_its_end(order):
    parts = [np.random.default_rng(0).uniform(-0.5, 0.5, 96000), np.zeros(48000 * 8)]
    data = encoded(np.concatenate(parts[::order]), 48000, "MP3")
    untagged = data[data.index(b"\xff\xfb", 4) :]
    assert b"Xing" in data[:48] and b"Xing" not in untagged[:48]
    assert len(read_audio(io.BytesIO(untagged))) / 16000 == pytest.approx(10, abs=0.1)


def test_m4a_is_read_whatever_its_name(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    path = tmp_path / "concat:a.m4a"
    encode_with_ffmpeg(path, "aac", np.stack([tone(48000), 0 * tone(48000)], 1), {"movflags": "faststart"})
    np.testing.assert_allclose(open_wav_scp(path.name, 0).read()[4000:28000].std(), tone().std(), rtol=0.05)
    assert abs(read_audio(path, channel=1)).max() < 0.01
    assert capfd.readouterr().err == ""


def test_a_playlist_opens_no_other_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_wav(tmp_path / "other.wav", tone())
    (tmp_path / "list.wav").write_text("ffconcat version 1.0\nfile other.wav\n")
    with pytest.raises(TonelidError, match="cannot be decoded"):
        read_audio("list.wav")


@pytest.mark.parametrize("channel", [None, 2])
def test_arrays_conform_as_files_do(channel):
    samples = np.random.default_rng(0).integers(-30000, 30000, (200000, 3), np.int16)
    from_file = read_audio(io.BytesIO(encoded(samples, 44100)), channel=channel)
    np.testing.assert_array_equal(read_audio(samples, 44100, channel), from_file)


def test_scaling_mixing_and_cleaning():
    assert read_audio(np.array([0, 128, 192], np.uint8), 16000).tolist() == [-1, 0, 0.5]
    assert read_audio([[0.5, np.nan], [np.inf, -0.5], [0.25, 0.75]], 16000).tolist() == [0.25, -0.25, 0.5]
    assert np.isfinite(read_audio(np.full(999, 1e300), 8000)).all()
    with pytest.raises(TonelidError, match="no channel 1"):
        read_audio(tone(), 16000, 1)


def patched(data, offset, value):
    return data[:offset] + value + data[offset + len(value) :]


BAD_FILES = {
    "empty": (b"", "empty"),
    "header": (encoded(tone())[:44], "no audio samples"),
    "text": (b"not audio\n" * 500, "cannot be decoded"),
    "rate": (encoded(tone(), 1), "sample rate"),
    "days": (patched(encoded(tone(), kind="FLAC"), 22, b"\xff" * 4), "limit is 24"),
    "no packet": (encoded(tone(), kind="FLAC")[:200], "cannot be decoded|no audio samples"),
    "shorten": (b"NIST_1A\n   1024\nsample_coding -s27 ulaw,embedded-shorten-v2.00\nend_head\n", "sph2pipe"),
}


@pytest.mark.parametrize("name", BAD_FILES)
def test_bad_files_are_named(tmp_path, name):
    content, message = BAD_FILES[name]
    (tmp_path / "bad.wav").write_bytes(content)
    with pytest.raises(TonelidError, match=rf"bad\.wav: .*({message})"):
        read_audio(tmp_path / "bad.wav")


@pytest.mark.parametrize("length", [0, 0x7FFFF000, 0xFFFFFFFF])
def test_placeholder_lengths_are_not_truncation(tmp_path, length):
    data = patched(patched(encoded(tone()), 4, struct.pack("<I", length)), 40, struct.pack("<I", length))
    (tmp_path / "a.wav").write_bytes(data)
    np.testing.assert_allclose(read_audio(tmp_path / "a.wav"), tone(), atol=1e-4)


def test_only_wav_scp_values_run_commands(tmp_path):
    (tmp_path / "a.wav").write_bytes(patched(encoded(tone()), 40, struct.pack("<I", 10**7)))
    assert len(open_wav_scp(f"cat '{tmp_path}/a.wav' |").read()) == 32000
    with pytest.raises(TonelidError, match="No such file"):
        read_audio(tmp_path / "a.wav |")
    with pytest.raises(TonelidError, match=r"exit 3.* status 3: oops"):
        open_wav_scp("(echo oops >&2; exit 3) | cat |")


def test_utterance_trims_only_a_slight_overrun(tmp_path):
    samples = np.arange(32000, dtype=np.float32) / 32000
    soundfile.write(tmp_path / "a.wav", samples, 16000, "FLOAT")
    whole = Utterance("u", "r", str(tmp_path / "a.wav"), "s")
    open_utterance = UtteranceOpener().open_utterance
    assert len(open_utterance(whole).read()) == 32000
    np.testing.assert_array_equal(open_utterance(replace(whole, start=1, end=2.4)).read(), samples[16000:])
    for start, end in [(1, 2.6), (2.1, 2.2), (3, None)]:
        with pytest.raises(TonelidError, match="u: the segment"):
            open_utterance(replace(whole, start=start, end=end)).read()


def test_write_wav_clips(tmp_path):
    write_wav(tmp_path / "a.wav", np.array([0.5, 3, -3], np.float32))
    np.testing.assert_allclose(read_audio(tmp_path / "a.wav"), [0.5, 1, -1], atol=1e-4)
