"""Audio files to blocks of samples at their own rate: soundfile reads uncompressed WAV and its kin, FFmpeg the rest."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any, NamedTuple

import numpy as np
import soundfile
from numpy.typing import NDArray

from tonelid.arrays import Floats
from tonelid.audio.channels import compute_mix_gains
from tonelid.audio.container_clock import TIMESTAMPED_FORMATS, ContainerClock
from tonelid.audio.containers import (
    UNCOMPRESSED,
    FilePart,
    ends_within_a_page,
    is_archive,
    joined_parts,
    starts_with_frame,
    stated_size,
)

MAX_HOURS = 24
BLOCK_SAMPLES = 1 << 18

# Files with these names count as audio even if they are unreadable, so that they are reported.
AUDIO_SUFFIXES = {
    *(".wav", ".wave", ".w64", ".rf64", ".aif", ".aiff", ".aifc", ".au", ".caf", ".sph", ".flac", ".wv", ".ape"),
    *(".mp3", ".mp2", ".ogg", ".oga", ".opus", ".m4a", ".m4b", ".aac", ".ac3", ".amr", ".wma", ".mka"),
    *(".mp4", ".mov", ".mkv", ".webm", ".3gp", ".avi"),
}

_PLAIN_SUBTYPES = ("PCM_", "FLOAT", "DOUBLE", "ULAW", "ALAW")
_PLACEHOLDER_BYTES = range(0x7F000000, 2**32 + 10)  # streaming writers leave a size of about 2 or 4 GB
# Playlists are left out: they would have FFmpeg open other files and URLs.
_CONTAINERS = (
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,dsf,dss,dts,eac3,flac,flv,iff,ircam,loas,matroska,mov,mp3,mpc,mpc8,mpeg,"
    "mpegts,mxf,nistsphere,nut,ogg,oma,qcp,rm,shn,sox,tak,truehd,tta,voc,w64,wav,wtv,wv"
)
_LENGTH_IS_A_GUESS = ("aac", "ac3", "amr", "dts", "eac3", "loas", "mpeg", "mpegts", "wav")
_ELEMENTARY_FORMATS = ("aac", "ac3", "dts", "eac3", "loas", "mp3")  # FFmpeg finds their frames inside any file
_SEQUENTIAL_FORMATS = ("flv", "matroska", "ogg")  # packets are contiguous, and the demuxer skips damage silently
_MAX_PACKET_OVERHEAD_BYTES = 1024
_DEFAULT_LAYOUTS = {"6 channels": "5.1", "8 channels": "7.1"}
_MULTITRACK_CODECS = ("alac", "flac", "pcm_", "wavpack")
_PLAIN_CODECS = ("mulaw", "alaw", "s16le")  # the other raw formats know their own rate
_SAMPLE_TYPES = {"u8": "u1", "s16": "i2", "s32": "i4", "s64": "i8", "flt": "f4", "dbl": "f8"}
NEGLIGIBLE_SECONDS = 0.15  # codecs pad, and a tag between two joined files costs a packet
_UNDECODABLE = "cannot be decoded: it is damaged or not a known audio format"


class AudioError(Exception):
    """What is wrong with some audio. The caller knows its name."""


class Block(NamedTuple):
    """Decoded audio at its own rate."""

    samples: Floats  # (frames, channels)
    rate: int
    gains: Floats | None = None  # of each channel in the mix, if the layout is surround


@dataclass(frozen=True)
class RawFormat:
    """Audio with no header."""

    codec: str  # FFmpeg's name for its demuxer
    rate: int = 8000
    channels: int = 1


RAW_SUFFIXES = {
    **dict.fromkeys((".ulaw", ".ul", ".ulw", ".mu", ".mulaw"), RawFormat("mulaw")),
    **dict.fromkeys((".alaw", ".al", ".alw"), RawFormat("alaw")),
    **dict.fromkeys((".sln", ".slin"), RawFormat("s16le")),
    **{f".sln{rate // 1000}": RawFormat("s16le", rate) for rate in (12000, 16000, 24000, 32000, 44100, 48000, 96000)},
    ".sln192": RawFormat("s16le", 192000),
    ".gsm": RawFormat("gsm"),
    ".g722": RawFormat("g722", 16000),
    ".g723": RawFormat("g723_1"),
    ".g729": RawFormat("g729"),
    ".g726-32": RawFormat("g726le"),
    ".vox": RawFormat("vox"),
}


def check_length(seconds: float) -> None:
    if seconds > MAX_HOURS * 3600:
        raise AudioError(f"claims {seconds / 3600:.0f} hours of audio; the limit is {MAX_HOURS}")


def check_not_archive(head: bytes) -> None:
    """Raise AudioError if the file that starts with `head` is an archive."""
    if is_archive(head):
        raise AudioError("is an archive, not audio; unpack it first")


def is_ulaw_shorten(head: bytes) -> bool:
    """FFmpeg reads only the PCM kind of SPHERE that is compressed with shorten."""
    return head.startswith(b"NIST_1A") and bool(re.search(rb"sample_coding \S+ (mu-?|u|a)law\S*shorten", head))


class Decoder:
    """Decodes one source, and keeps count of what could not be decoded."""

    def __init__(self, track: int | None = None, raw: RawFormat | None = None) -> None:
        self._track, self.raw = track, raw
        self.lost_seconds = 0.0
        self._ignored_seconds = 0.0  # of timestamp jumps
        self._has_skipped_bytes = False
        self.ends_badly = False
        self.is_surround_mix = False  # as opposed to a multitrack recording, which may have a layout only by default
        self.other_tracks = ""  # if there are any: which track was read, and what they are

    def file(self, file: IO[bytes], suffix: str, trust_length: bool) -> Iterator[Block]:
        """A seekable file, from where it stands. A piped header's length is not to be trusted."""
        part = None
        for part in joined_parts(file):
            head = part.at(0, 1024)
            if is_ulaw_shorten(head):
                raise AudioError("is µ-law SPHERE compressed with shorten; unpack it with the LDC's sph2pipe -f wav")
            raw = self.raw or RAW_SUFFIXES.get(suffix.lower())
            if not raw:
                check_not_archive(head)
            if head[:4] in UNCOMPRESSED and not self.raw and not self._track:
                yield from self._uncompressed(part, trust_length)
            elif raw and raw.codec == "vox":  # the one raw format that FFmpeg lacks
                yield from _read_blocks(soundfile.SoundFile(part, "r", raw.rate, 1, "VOX_ADPCM", format="RAW"))
            else:
                # A stream may have been cut within a frame, but then its name must not say that it is something else.
                may_be_elementary = not suffix or suffix.lower() in AUDIO_SUFFIXES or starts_with_frame(head)
                yield from self._ffmpeg(part, raw, trust_length and not raw, may_be_elementary=may_be_elementary)
                self.ends_badly |= head.startswith(b"OggS") and ends_within_a_page(part)
        if part is None:
            raise AudioError("the file is empty")

    def pipe(self, pipe: Any) -> Iterator[Block]:
        """Anything with `read`, decoded as its data comes."""
        return self._ffmpeg(pipe, self.raw, trust_length=False, live=True)

    def _uncompressed(self, file: FilePart, trust_length: bool) -> Iterator[Block]:
        stated = stated_size(file)
        # A recorder that was switched off leaves the size too small, so that samples follow instead of a tag.
        overlong = file.at(8, 4) == b"WAVE" and file.size > stated + 4096 and not file.at(stated, 3).isalnum()
        try:
            reader = soundfile.SoundFile(file)
        except soundfile.LibsndfileError:
            reader = None
        if reader is None or overlong or not reader.frames or not reader.subtype.startswith(_PLAIN_SUBTYPES):
            file.seek(0)
            yield from self._ffmpeg(file, None, trust_length, ignore_length=overlong)
            return
        seconds = reader.frames / reader.samplerate
        check_length(seconds)
        if trust_length and stated not in _PLACEHOLDER_BYTES:
            self.lost_seconds += seconds * max(stated / file.size - 1, 0)
        gains = _probe_mix_gains(file) if reader.channels > 2 else None
        yield from _read_blocks(reader, gains)

    def _ffmpeg(
        self,
        file: Any,
        raw: RawFormat | None,
        trust_length: bool,
        live: bool = False,
        ignore_length: bool = False,
        may_be_elementary: bool = True,
    ) -> Iterator[Block]:
        import av  # slow to import, and most files never need it

        try:
            with _open_container(file, raw, live, ignore_length) as container:
                if container.format.name in _ELEMENTARY_FORMATS and not may_be_elementary:
                    raise AudioError(_UNDECODABLE)
                stream = self._choose_track(container.streams.audio)
                promised = stated_seconds(container, stream, file.size) if trust_length else 0.0
                check_length(promised)
                frames = self._frames(container, stream)
                clock = ContainerClock(None if container.start_time is None else container.start_time / av.time_base)
                if _get_demuxer(container) in TIMESTAMPED_FORMATS:
                    frames = clock.align_frames(frames)
                may_be_multitrack = stream.codec_context.name.startswith(_MULTITRACK_CODECS)
                seconds = 0.0
                for block in _as_blocks(frames, live):
                    seconds += len(block.samples) / block.rate
                    self.is_surround_mix = block.gains is not None and not may_be_multitrack
                    yield block
                if not seconds and self.ends_badly:
                    raise AudioError(_UNDECODABLE)
                self._ignored_seconds += clock.ignored_seconds
                self.lost_seconds += max(promised - (seconds - clock.delay_seconds) - clock.ignored_seconds, 0)
                if self._has_skipped_bytes:
                    self.lost_seconds += clock.gap_seconds
        except (av.FFmpegError, ValueError):
            raise AudioError(_UNDECODABLE) from None

    def _choose_track(self, tracks: Any) -> Any:
        if not tracks:
            raise AudioError("the file has no audio track")
        number = self._track
        if number is None:
            number = max(range(len(tracks)), key=lambda one: tracks[one].disposition.value & 1)  # the first default
            if len(tracks) > 1:
                listed = ", ".join(f"{one} {track.language or ''}".strip() for one, track in enumerate(tracks))
                self.other_tracks = f"has the audio tracks {listed}; hearing {number}, unless --track picks another"
        if not 0 <= number < len(tracks):
            raise AudioError(f"has no audio track {number}: it has {len(tracks)}, counted from 0")
        return tracks[number]

    def _frames(self, container: Any, stream: Any) -> Iterator[Any]:
        """Decoded frames, and between them the seconds that bad packets held, so that later times stay right."""
        import av

        gap = 0.0
        is_sequential = _get_demuxer(container) in _SEQUENTIAL_FORMATS
        try:
            for packet in self._demux_sequential(container, stream) if is_sequential else container.demux(stream):
                try:
                    frames = packet.decode()
                except av.FFmpegError:
                    gap += min(float((packet.duration or 0) * stream.time_base), 1.0)
                    self.ends_badly = True
                    check_length(gap)
                    continue
                if frames and self.ends_badly:
                    yield gap
                    self.lost_seconds += gap
                    gap, self.ends_badly = 0.0, False
                yield from frames
        except av.FFmpegError:
            self.ends_badly = True

    def _demux_sequential(self, container: Any, stream: Any) -> Iterator[Any]:
        """Yield the packets of `stream`, detecting skipped bytes, which distinguish damage from a timestamp gap."""
        position = None
        payload_bytes = 0  # since `position`; the packets of an Ogg page or a Matroska block share one position
        for packet in container.demux():
            if packet.pos is not None and packet.pos != position:
                if position is not None and packet.pos - position - payload_bytes > _MAX_PACKET_OVERHEAD_BYTES:
                    self._has_skipped_bytes = True
                position = packet.pos
                payload_bytes = 0
            payload_bytes += packet.size
            if packet.stream is stream:
                yield packet

    def warning(self, seconds: float) -> str | None:
        """How much was lost, once `seconds` have been read to the end."""
        if self.lost_seconds > NEGLIGIBLE_SECONDS:
            return f"damaged or cut short: {self.lost_seconds:.1f} s could not be decoded"
        if self.ends_badly:
            return f"damaged or cut short: all after the first {seconds:.1f} s is lost"
        if self._ignored_seconds:
            return f"its timestamps jump by {self._ignored_seconds:.0f} s, which later times do not include"
        return None


def _open_container(file: Any, raw: RawFormat | None, live: bool = False, ignore_length: bool = False) -> Any:
    import av

    options = {"protocol_whitelist": "none"} | ({"ignore_length": "1"} if ignore_length else {})
    if raw and raw.codec in _PLAIN_CODECS:
        options |= {"sample_rate": str(raw.rate), "ch_layout": f"{raw.channels}c"}
    if not raw:
        options["format_whitelist"] = _CONTAINERS
    if live:  # FFmpeg would otherwise wait for seconds of data before it commits to a format
        options |= {"probesize": "4096", "analyzeduration": "100000", "max_probe_packets": "1"}
    any_tags: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
    return av.open(file, "r", raw.codec if raw else None, container_options=options, **any_tags)


def _get_demuxer(container: Any) -> str:
    return str(container.format.name).partition(",")[0]


def _get_mix_gains(layout: Any, assume_surround: bool = False) -> Floats | None:
    """If `assume_surround`, six or eight unnamed channels are 5.1 or 7.1, as players take PCM in Matroska."""
    import av

    if assume_surround and layout.name in _DEFAULT_LAYOUTS:
        layout = av.AudioLayout(_DEFAULT_LAYOUTS[layout.name])
    return compute_mix_gains([channel.name for channel in layout.channels]) if layout.nb_channels > 2 else None


def _probe_mix_gains(file: FilePart) -> Floats | None:
    """Read the channel layout of an uncompressed file with FFmpeg, since soundfile does not give it."""
    import av

    position = file.tell()
    file.seek(0)
    try:
        with _open_container(file, None) as container:
            return _get_mix_gains(container.streams.audio[0].codec_context.layout)
    except (av.FFmpegError, IndexError):
        return None
    finally:
        file.seek(position)


def _read_blocks(reader: soundfile.SoundFile, gains: Floats | None = None) -> Iterator[Block]:
    with reader:
        while len(block := reader.read(BLOCK_SAMPLES // reader.channels, dtype="float32", always_2d=True)):
            yield Block(block, reader.samplerate, gains)


def stated_seconds(container: Any, stream: Any, size: int) -> float:
    """The length that the header states, or 0 if it states none."""
    seconds = float((stream.duration or 0) * stream.time_base)
    if not seconds and len(container.streams) == 1:  # else it may be the video's
        seconds = (container.duration or 0) / 1e6 - max(container.start_time or 0, 0) / 1e6
    if container.format.name == "mp3":  # a length guessed from the bit rate accounts for the file's size and no more
        return seconds if seconds * (stream.codec_context.bit_rate or 0) / 8 > 1.02 * size else 0.0
    return 0.0 if container.format.name in _LENGTH_IS_A_GUESS else seconds


def _as_blocks(frames: Iterator[Any], live: bool) -> Iterator[Block]:
    """Frames, whose form may change from one to the next, and gaps in seconds, as float samples.

    Their bytes are gathered as they are, since FFmpeg's own conversion takes as long as decoding an MP3.
    """
    planes: list[bytearray] = []
    form, width = (0, 0, ""), 0
    gains = None
    gap_seconds = 0.0

    def gathered() -> Iterator[Block]:
        rate, channels, kind = form
        if planes and planes[0]:
            samples = np.array([np.frombuffer(plane, _SAMPLE_TYPES[kind.rstrip("p")]) for plane in planes])
            yield Block(full_scale(samples.T.reshape(-1, channels)), rate, gains)
            planes[:] = [bytearray() for _ in planes]

    for frame in frames:
        if isinstance(frame, float):
            gap_seconds += frame
            continue
        sources = frame.planes
        if frame.sample_rate != form[0] or len(sources) != len(planes):
            yield from gathered()
            form = (frame.sample_rate, frame.layout.nb_channels, frame.format.name)
            planes[:] = [bytearray() for _ in sources]
            width = frame.format.bytes * form[1] // len(planes)
            gains = _get_mix_gains(frame.layout, assume_surround=True)
        if gap_seconds:
            yield from gathered()
            rate, channels, _ = form
            for left in range(round(gap_seconds * rate), 0, -BLOCK_SAMPLES):
                yield Block(np.zeros((min(left, BLOCK_SAMPLES), channels), np.float32), rate, gains)
            gap_seconds = 0.0
        size = frame.samples * width
        for index, source in enumerate(sources):
            planes[index] += source if source.buffer_size == size else memoryview(source)[:size]
        if live or len(planes[0]) >= BLOCK_SAMPLES:
            yield from gathered()
    yield from gathered()


def full_scale(samples: NDArray[Any]) -> Floats:
    """Integers as floats from -1 to 1."""
    if samples.dtype.kind == "f":
        return samples if samples.itemsize >= 4 else samples.astype(np.float32)
    scaled: Floats = samples.astype(np.float32) / np.float32(2.0 ** (8 * samples.itemsize - 1))
    return scaled - 1 if samples.dtype.kind == "u" else scaled
