"""tonelid prosody"""

import json
import os
from argparse import Namespace
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tonelid.arrays import Floats
from tonelid.cli.common import STANDARD_INPUT, recording_of
from tonelid.data.spreadsheet import escape_unsafe
from tonelid.errors import TonelidError
from tonelid.features.pitch_contour import Cleaning
from tonelid.features.spectrum import FRAME_RATE
from tonelid.model.explanation import Prosody, describe_prosody
from tonelid.model.identifier import Identifier
from tonelid.model.speech_model import GATE_SYSTEM
from tonelid.output_index import InputIdentity, OutputDirectory, compute_identity, make_unique_identity

_SHOWN = {
    "percent_v": "%V",
    "delta_v": "ΔV (ms)",
    "delta_c": "ΔC (ms)",
    "varco_v": "VarcoV",
    "varco_c": "VarcoC",
    "npvi_v": "nPVI-V",
    "rpvi_c": "rPVI-C (ms)",
    "speed_of_change": "PV' (speed of pitch change)",
    "level_of_change": "σp' (level of pitch change)",
    "mean_f0": "AVE (Hz)",
    "voiced_frames": "VD (10 ms frames)",
    "voiced_phones": "VC",
}
_PLOTTED_SECONDS = 60


def run(arguments: Namespace) -> None:
    from tonelid.report.plots import contour_plot  # slow to import, and `explain` shares this module

    identifier = Identifier(arguments.model, arguments.device)
    model, features = identifier.speech_model, identifier.prosodic_features(recording_of(arguments))
    found, times = describe_prosody(model, features), features.times()
    shown = times < times[0] + _PLOTTED_SECONDS
    if stream := model.streams.get(GATE_SYSTEM):
        classes, cleaning = model.extractor.recognisers.broad_classes(features), Cleaning(**stream.options)
    else:
        from tonelid.streams.prosody.tone import CLEANING, acoustic_classes  # it needs the recipe's extra

        classes, cleaning = acoustic_classes(features), CLEANING
    spans, raw, cleaned = _spans(classes[shown], times[shown]), features.f0.astype(np.float32), cleaning.of(features)
    figure = contour_plot(escape_unsafe(Path(arguments.file).name), times[shown], raw[shown], cleaned[shown], spans)
    plot = _save_plot(figure, arguments.file, arguments.plot)
    if arguments.format == "json":
        print(json.dumps({"file": arguments.file, "plot": str(plot), **asdict(found)}))
        return
    print_prosody(found)
    if not stream:
        print("Vowels were found from voicing and loudness alone, so the rhythm measures, σp' and VC are rough.")
    print(f"From {features.seconds:.1f} s of speech. --format json has every measure. The plot is {plot}")


def _save_plot(figure: Any, audio_name: str, requested_path: Path | None) -> Path:
    """Save `figure` at `requested_path` or else under the audio's name, and return the path."""
    identity = make_unique_identity() if audio_name == STANDARD_INPUT else compute_identity([Path(audio_name)])
    directory = OutputDirectory(requested_path.parent if requested_path else Path())
    path = requested_path or _choose_default_path(directory, Path(audio_name).stem, identity)
    output: AbstractContextManager[Path] = nullcontext(path)
    if not (path.is_char_device() or path.is_fifo()):
        _clear_path(directory, path)
        output = directory.create_file(path, identity)
    try:
        with output as destination:
            figure.savefig(destination, format=path.suffix.removeprefix(".") or "png", dpi=110)
    except ValueError as error:
        raise TonelidError(f"{path}: {error}") from None
    return path


def _choose_default_path(directory: OutputDirectory, stem: str, identity: InputIdentity) -> Path:
    """Return the first name that is free, or that held an unedited plot of the input `identity`."""
    path = Path(f"{stem}.f0.png")
    numbers = count(2)
    while os.path.lexists(path):
        owner = directory.get_identity(path)
        if owner and owner.source == identity.source and directory.remove_unedited(path):
            break
        path = Path(f"{stem}-{next(numbers)}.f0.png")
    return path


def _clear_path(directory: OutputDirectory, path: Path) -> None:
    """Remove an empty file or an unedited plot at `path`. Raise TonelidError if anything else is there."""
    if path.is_file() and not path.stat().st_size:  # as mktemp leaves one
        path.unlink()
    elif os.path.lexists(path) and not directory.remove_unedited(path):
        raise TonelidError(f"{path} exists, and is not an unedited plot of tonelid's; give another --plot")


def _spans(classes: NDArray[np.str_], times: Floats) -> list[tuple[str, float, float]]:
    """Each broad class heard, with its start and length in the audio's own time."""
    starts = np.flatnonzero(np.r_[True, (classes[1:] != classes[:-1]) | (np.diff(times) > 1.5 / FRAME_RATE)])
    lengths = np.diff(starts, append=len(classes)) / FRAME_RATE
    return list(zip(classes[starts].tolist(), times[starts].tolist(), lengths.tolist(), strict=True))


def print_prosody(found: Prosody) -> None:
    for grouping, probabilities in found.classes.items():
        print(f"By {grouping}: " + ", ".join(f"{name} {value:.1%}" for name, value in probabilities.items()))
    for name, title in _SHOWN.items():
        print(f"{title:<30}" + ("-" if (value := found.measures[name]) is None else f"{value:.4g}"))
