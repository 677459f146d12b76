"""Some speech, encoded only as far as has been asked for so far."""

from collections.abc import Sequence

from tonelid.features.encoder import Window
from tonelid.features.extracted import Features
from tonelid.features.frontend import Frontend
from tonelid.features.passages import Speech
from tonelid.needs import Needs


class PartialEncoding:
    """No window goes through any layer twice, in whatever order it is asked."""

    def __init__(self, frontend: Frontend, passages: Sequence[Speech]) -> None:
        self._frontend = frontend
        self._passages = [(speech, list[Window](), frontend.encoder.encode(speech)) for speech in passages]

    def first_window(self, deep: bool) -> Features:
        for speech, windows, coming in self._passages:
            if not windows and (window := next(coming, None)):
                windows.append(window)
            if windows:
                return self._frontend.assemble([(speech, windows[:1])], (), deep)
        return self._frontend.assemble([], ())

    def whole(self, needs: Needs, deep: bool = True) -> Features:
        for _, windows, coming in self._passages:
            windows.extend(coming)
        return self._frontend.assemble([(speech, windows) for speech, windows, _ in self._passages], needs, deep)
