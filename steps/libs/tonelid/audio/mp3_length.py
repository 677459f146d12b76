"""The length of a sound MP3 clip, at half the cost of reading it: each frame is decoded, but none is kept."""

import io

import numpy as np

from tonelid.audio.conforming import SAMPLE_RATE
from tonelid.audio.decoders import NEGLIGIBLE_SECONDS, stated_seconds

_AUDIBLE_RANGE = 0.01


def mp3_length(content: bytes) -> int:
    """As many samples as `read_audio` gives; 0 if it may be silent, damaged or no MP3, which only reading tells."""
    import av  # slow to import, and most corpora never need it

    options = {"protocol_whitelist": "none", "format_whitelist": "mp3"}
    count, forms, audible = 0, set(), False
    try:
        with av.open(io.BytesIO(content), "r", container_options=options) as container:
            [stream] = container.streams.audio
            promised = stated_seconds(container, stream, len(content))
            for frame in container.decode(stream):
                # A few frames are enough to tell speech from silence.
                if not audible and frame.format.name == "fltp" and count % (8 * frame.samples) < frame.samples:
                    audible = bool(np.ptp(frame.to_ndarray()[0]) > _AUDIBLE_RANGE)
                count += frame.samples
                forms.add((frame.sample_rate, len(frame.planes)))
        [(rate, _)] = forms
    except (av.FFmpegError, ValueError):
        return 0
    return int(count * SAMPLE_RATE / rate + 0.5) if audible and promised - count / rate <= NEGLIGIBLE_SECONDS else 0
