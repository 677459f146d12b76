"""Where an input's timeline goes, so that each input has its own and no correction is overwritten."""

import os
from collections.abc import Sequence
from pathlib import Path

from tonelid.errors import note
from tonelid.output_index import MISSING_VERSION, InputIdentity, OutputDirectory


def choose_timeline_path(
    directory: OutputDirectory, candidates: Sequence[Path], identity: InputIdentity
) -> Path | None:
    """Return a free path for the timeline of the input `identity`, or None if it has one already.

    `candidates` come in order of preference, and the last is unique to this version of the input.
    """
    path = _find_path(directory, candidates, identity)
    if os.path.lexists(path):
        note(f"kept {path}, which exists already")
        return None
    if path != candidates[0] and os.path.lexists(candidates[0]):
        note(f"writing {path}, since {candidates[0]} is the timeline of other audio")
    return path


def _find_path(directory: OutputDirectory, candidates: Sequence[Path], identity: InputIdentity) -> Path:
    earlier = [path for path in directory.find_files(identity) if path.suffix == candidates[0].suffix]
    for path in earlier:
        if directory.get_identity(path) == identity or identity.version == MISSING_VERSION:
            return path
    for path in earlier:
        if directory.remove_unedited(path):
            return path
    for path in candidates:
        if not os.path.lexists(path) or directory.get_identity(path) is None:  # free, or the user's
            return path
    return candidates[-1]
