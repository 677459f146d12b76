"""Open-set spoken language identification. See docs/using.md."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tonelid.errors import TonelidError
    from tonelid.model.decision import Decision, Policy
    from tonelid.model.editing import enroll, keep_languages
    from tonelid.model.explanation import Explanation, Prosody
    from tonelid.model.identifier import Identifier
    from tonelid.model.listener import Listener
    from tonelid.model.timeline import Segment

# These libraries read their switches once, on import. Worker processes inherit them.
os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1")

__all__ = [
    "Decision",
    "Explanation",
    "Identifier",
    "Listener",
    "Policy",
    "Prosody",
    "Segment",
    "TonelidError",
    "enroll",
    "keep_languages",
]

_HOMES = {
    "TonelidError": "errors",
    "Decision": "model.decision",
    "Policy": "model.decision",
    "enroll": "model.editing",
    "keep_languages": "model.editing",
    "Explanation": "model.explanation",
    "Prosody": "model.explanation",
    "Identifier": "model.identifier",
    "Listener": "model.listener",
    "Segment": "model.timeline",
}


def __getattr__(name: str) -> Any:
    """Imported on first use, so that commands which need none of this start at once."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
