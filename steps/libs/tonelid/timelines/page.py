"""A timeline as one page that holds its own audio."""

import math
import tempfile
from base64 import b64encode
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from importlib.resources import files

import soundfile

from tonelid.audio.conforming import SAMPLE_RATE
from tonelid.model.timeline import Segment
from tonelid.timelines.channel import Channel

_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442")  # safe for colour blindness
_UNKNOWN_COLOUR = "#999999"
_ROW_SECONDS = 60  # wide enough for a sentence to be clicked
_CHUNK_BYTES = 1 << 20
# A constant rate seeks exactly. This is 40 kbit/s, the least with room for the tag that cancels the encoder's delay.
_MP3 = {"format": "MP3", "bitrate_mode": "CONSTANT", "compression_level": 0.785}


def page(title: str, channels: Sequence[Channel], names: Mapping[str, str]) -> Iterator[str]:
    """In pieces, since hours of audio are in it. `names` has each language's name."""
    from jinja2 import Environment, StrictUndefined  # slow to import

    seconds: dict[str, float] = defaultdict(float)
    for channel in channels:
        for one in channel.segments:
            seconds[one.language] += one.end - one.start
    ranked = sorted(seconds, key=lambda label: -seconds[label])
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True)
    environment.filters["clock"] = _clock
    end = max(channel.end for channel in channels)
    return environment.from_string((files(__package__) / "page.html").read_text(encoding="utf-8")).generate(
        title=title,
        channels=channels,
        names={label: names.get(label, label) for label in ranked},
        colours={label: _colour(rank) if label in names else _UNKNOWN_COLOUR for rank, label in enumerate(ranked)},
        seconds=seconds,
        end=end,
        row_seconds=min(end, _ROW_SECONDS),
        rows=_rows,
        mp3=_mp3,
    )


def _colour(rank: int) -> str:
    return _COLOURS[rank] if rank < len(_COLOURS) else f"hsl({rank * 137.5 % 360} 55% 55%)"


def _clock(seconds: float) -> str:
    minutes, tenths = divmod(round(10 * seconds), 600)
    hours, minutes = divmod(minutes, 60)
    return (f"{hours}:{minutes:02}" if hours else str(minutes)) + f":{tenths / 10:04.1f}"


def _rows(channel: Channel) -> list[list[Segment]]:
    """The spans that show in each row: one that runs over the edge goes on in the next."""
    rows: list[list[Segment]] = [[] for _ in range(math.ceil(channel.end / _ROW_SECONDS))]
    for one in channel.segments:
        for row in rows[int(one.start // _ROW_SECONDS) : math.ceil(one.end / _ROW_SECONDS)]:
            row.append(one)
    return rows


def _mp3(channel: Channel) -> Iterator[str]:
    """In base64. Every browser plays MP3, and few play what telephones and corpora store."""
    with tempfile.TemporaryFile() as file:
        with soundfile.SoundFile(file.fileno(), "w", SAMPLE_RATE, 1, closefd=False, **_MP3) as encoder:
            for block in channel.audio():
                encoder.write(block.clip(-1, 1))
        file.seek(0)
        while chunk := file.read(_CHUNK_BYTES):
            yield b64encode(chunk).decode()
