"""What a recording's channels carry: their weights in the mix, and whether they are separate signals."""

from collections.abc import Sequence

import numpy as np

from tonelid.arrays import Floats

# By FFmpeg's channel names. Film and broadcast mixes put the dialogue in the center, and music and effects around it.
# No gain is 0, because some writers give a default layout to any multitrack recording.
_SURROUND_GAINS = {"FC": 1.0, "FL": 0.2, "FR": 0.2}
_OTHER_CHANNEL_GAIN = 0.1

_MAX_COMPARED_CHANNELS = 8
_SAMPLES_PER_LEVEL = 128
_MIN_RELATIVE_LEVEL = 0.001  # of the loudest channel's amplitude
_MIN_MODULATION = 0.15  # an envelope's deviation over its mean; that of stationary noise is 0.08
_MAX_ENVELOPE_CORRELATION = 0.8


def compute_mix_gains(channel_names: Sequence[str]) -> Floats | None:
    """Return each channel's gain, with a mean of 1, for a surround layout; None if the channels count equally."""
    if not _SURROUND_GAINS.keys() <= set(channel_names):
        return None
    gains = np.array([_SURROUND_GAINS.get(name, _OTHER_CHANNEL_GAIN) for name in channel_names], np.float32)
    return np.asarray(gains / gains.mean())


class ChannelEnvelopes:
    """The channels' amplitudes, one for each window of `window_seconds`.

    Envelopes are compared because two microphones on one speaker give uncorrelated waveforms.
    """

    def __init__(self, channel_count: int, window_seconds: float) -> None:
        self._channel_count = channel_count if channel_count <= _MAX_COMPARED_CHANNELS else 0
        self._window_seconds = window_seconds
        self._levels = bytearray()

    def add_windows(self, windows: Floats) -> None:
        """Measure `windows`, shaped [window, frame, channel]."""
        if self._channel_count:
            sampled = np.ascontiguousarray(windows.swapaxes(1, 2)[:, :, :: windows.shape[1] // _SAMPLES_PER_LEVEL])
            differences = np.diff(sampled)  # free of any DC offset
            self._levels += np.sqrt(np.vecdot(differences, differences), dtype=np.float32).tobytes()

    def find_independent_channels(self, start_seconds: float = 0, end_seconds: float | None = None) -> list[int]:
        """Return the channels that are active in that span and duplicate no louder one, if there are several."""
        if not self._levels:
            return []
        first = int(start_seconds / self._window_seconds)
        last = None if end_seconds is None else int(end_seconds / self._window_seconds)
        levels = np.frombuffer(self._levels, np.float32).reshape(-1, self._channel_count)[first:last].astype(float)
        if len(levels) < 2:
            return []
        means = levels.mean(axis=0)
        covariances = np.cov(levels.T)
        deviations = np.sqrt(covariances.diagonal())
        is_duplicate = covariances >= _MAX_ENVELOPE_CORRELATION * np.outer(deviations, deviations)
        is_active = (means > _MIN_RELATIVE_LEVEL * means.max()) & (deviations > _MIN_MODULATION * means)
        channels: list[int] = []
        for channel in np.argsort(-means).tolist():
            if is_active[channel] and not is_duplicate[channel, channels].any():
                channels.append(channel)
        return sorted(channels) if len(channels) > 1 else []
