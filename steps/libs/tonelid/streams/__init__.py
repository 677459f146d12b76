"""The streams. Each scores languages in its own way, and is imported only by a model that has it."""

from importlib import import_module
from typing import TYPE_CHECKING, cast

from tonelid.errors import TonelidError

if TYPE_CHECKING:
    from tonelid.streams.stream import Stream

STREAMS = {
    "embedding": "embedding:EmbeddingStream",
    "wccn": "wccn_cosine:WccnStream",
    "decoder": "decoder:DecoderStream",
    "prosody": "prosody:ProsodyStream",
    "phonotactic": "phonotactic:PprlmStream",
    "background": "background:BackgroundStream",
    "pitch": "pitch:PitchStream",
    "scout": "scout:ScoutStream",
    "early": "wccn_cosine:EarlyStream",
    "large": "large:LargeStream",
}


def stream_class(name: str) -> "type[Stream]":
    if name not in STREAMS:
        raise TonelidError(f"the stream {name} must be one of: {', '.join(STREAMS)}")
    module, _, kind = STREAMS[name].partition(":")
    return cast("type[Stream]", getattr(import_module(f"{__name__}.{module}"), kind))
