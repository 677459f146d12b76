"""Files that hold tiers, Praat's TextGrid and ELAN's .eaf, as transcripts or as one speaker's turns."""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from pympi.Elan import Eaf

from tonelid.data.annotations.labels import Label, Tier
from tonelid.data.annotations.provenance import ELAN_AUTHOR, ELAN_PROPERTY, compute_checksum, extract_from_time
from tonelid.data.annotations.textgrid import parse_textgrid
from tonelid.errors import TonelidError, note

_Span = tuple[float, float]
_LONGEST_PAUSE = 0.1  # seconds; closer intervals, such as words, make one turn
_LANGUAGE_TIER = re.compile(r"language(?:-ch(\d+))?", re.IGNORECASE)
_SIGNATURES = (b"ootextfile", b"oobinaryfile", b"<annotation_document")
_FORMAT_2_HEADER = b"\n  <HEADER "  # as tonelid indented it before it wrote checksums; ELAN indents by four spaces


class LanguageTiers(NamedTuple):
    """A file's language tiers, and whether they are still what `tonelid segment` wrote."""

    labels: list[tuple[int | None, Label]]  # with the channel, if the tier names one
    is_unedited: bool


def tier_patterns(tiers: str, setting: str = "tiers") -> list[str]:
    lexer = shlex.shlex(tiers.casefold(), posix=True)
    lexer.whitespace += ","
    lexer.whitespace_split = True
    lexer.commenters = lexer.escape = ""
    try:
        return list(lexer)
    except ValueError:
        raise TonelidError(f"setting {setting}={tiers!r} has a quotation mark that is not closed") from None


def read_textgrid(path: Path, tiers: str, setting: str = "tiers", audio: Path | None = None) -> list[Tier]:
    """`audio` is unused, since a TextGrid has no media offset."""
    found, _ = _load_textgrid(path)
    chosen = _choose(path, list(found), tiers, setting)
    return [_track(path, name, "", found[name], len(chosen)) for name in chosen]


def _load_textgrid(path: Path) -> tuple[dict[str, list[Label]], str]:
    """Return the interval tiers by name, and the digits that may be a checksum."""
    with _reading(path, "a TextGrid in binary, UTF-8 or UTF-16", "Praat"):
        grid = parse_textgrid(path.read_bytes())
    if grid.is_truncated:
        last = grid.tiers[-1]
        end = last.labels[-1].end if last.labels else 0
        note(f"{path}, tier {last.name}: read as far as {end} s of {last.end} s; is the file cut short?")
    for name in filter(_LANGUAGE_TIER.fullmatch, grid.point_tier_names):
        note(f"{path}: ignored the tier {name}, which has points instead of intervals")
    tiers: dict[str, list[Label]] = {}
    for index, tier in enumerate(grid.tiers, start=1):
        if tier.name in tiers and _LANGUAGE_TIER.fullmatch(tier.name.strip()):
            raise TonelidError(f"{path}: two tiers are named {tier.name}; keep only the corrected one")
        tiers[f"{tier.name}_{index}" if tier.name in tiers else tier.name] = tier.labels
    return tiers, extract_from_time(grid.end)


def read_elan(path: Path, tiers: str, setting: str = "tiers", audio: Path | None = None) -> list[Tier]:
    """Times are those of `audio`, if it is given."""
    with _reading(path, "an ELAN file", "ELAN"):
        document = Eaf(str(path), suppress_version_warning=True)
        # ELAN starts every file with an empty tier.
        chosen = _choose(path, [name for name, tier in document.tiers.items() if tier[0] or tier[1]], tiers, setting)
        timing = _ElanTiming(document)
        origin_seconds = _find_time_origin(document, audio) if audio else 0.0
        found = []
        for name in chosen:
            tier = _track(path, name, document.tiers[name][2].get("PARTICIPANT", ""), timing.labels(name), len(chosen))
            found.append(tier._replace(labels=[_shift_label(label, origin_seconds) for label in tier.labels]))
        return found


def _find_time_origin(document: Eaf, audio: Path) -> float:
    """Return the time in `audio`, in seconds, that the annotations count from. ELAN sets it to synchronize media."""
    origins = {
        Path(unquote(media.get("MEDIA_URL", "")).replace("\\", "/")): int(media.get("TIME_ORIGIN") or 0) / 1000
        for media in document.media_descriptors
    }
    candidates = (
        {origin for media, origin in origins.items() if media.name == audio.name}
        or {origin for media, origin in origins.items() if media.stem == audio.stem}
        or set(origins.values())
    )
    if len(candidates) > 1:
        raise TonelidError(f"{audio}: its ELAN file links other media with different offsets; link this file in ELAN")
    return candidates.pop() if candidates else 0.0


@contextmanager
def _reading(path: Path, kind: str, program: str) -> Iterator[None]:
    try:
        yield
    except TonelidError:
        raise
    except OSError as error:
        raise TonelidError(f"{path}: {error.strerror}") from None
    except Exception as error:  # pympi lets any exception through, and raises Exception itself
        reason = " ".join(str(error.__context__ or error).split())[:120]
        raise TonelidError(f"{path}: damaged, or not {kind} ({reason}); open it in {program} and save it") from None


def _choose(path: Path, names: Sequence[str], tiers: str, setting: str) -> Sequence[str]:
    """A file's only tier is taken to hold phones whatever its name, but it may be another speaker's turns."""
    patterns = tier_patterns(tiers, setting)
    if setting == "turns":  # a tier's name may hold spaces
        patterns.append(tiers.casefold())
    chosen = [name for name in names if any(fnmatchcase(name.casefold(), pattern) for pattern in patterns)]
    if not chosen and (len(names) > 1 or setting == "turns"):
        listed = ", ".join(map(repr, names))
        raise TonelidError(f"{path}: no tier matches --{setting} {tiers!r}; its tiers are {listed}")
    return chosen or names


def _track(path: Path, tier: str, participant: str, labels: list[Label], tier_count: int) -> Tier:
    def locate(label: Label) -> str:
        return f"{path}, tier {tier}, {label.start:.2f} s"

    for label in labels:
        if not 0 <= label.start <= label.end < 1e9:
            raise TonelidError(f"{locate(label)}: an interval cannot run from {label.start} to {label.end} s")
    speaker = participant.strip() or tier.partition("@")[2].strip()
    return Tier(tier if tier_count > 1 else "", speaker or None, labels, locate)


class _ElanTiming:
    """Times for subdivisions, which share their parent's span equally. pympi gives each the whole span, or none."""

    def __init__(self, document: Eaf) -> None:
        self.tiers = document.tiers
        self.times: dict[str, float] = {slot: ms / 1000 for slot, ms in document.timeslots.items() if ms is not None}

    def labels(self, tier: str) -> list[Label]:
        aligned, referring = self.tiers[tier][:2]
        texts = {key: row[2] for key, row in aligned.items()} | {key: row[1] for key, row in referring.items()}
        spans = self._spans(tier)
        labels: list[Label] = []
        for key in sorted(texts, key=spans.__getitem__):
            start, end = (round(time, 7) for time in spans[key])
            if labels and labels[-1].end < start:  # ELAN leaves pauses unannotated
                labels.append(Label(labels[-1].end, start, ""))
            labels.append(Label(start, end, texts[key].strip()))
        return labels

    def _spans(self, tier: str) -> dict[str, _Span]:
        aligned, referring, attributes, _ = self.tiers[tier]
        parents = self._spans(attributes["PARENT_REF"]) if attributes.get("PARENT_REF") else {}
        self._fill_slots({start: end for start, end, *_ in aligned.values()})
        spans = {key: (self.times[start], self.times[end]) for key, (start, end, *_) in aligned.items()}

        families: dict[str, dict[str | None, str]] = defaultdict(dict)
        for key, (parent, _, previous, _) in referring.items():
            families[parent][previous] = key
        for parent, following in families.items():
            start, end = parents[parent]
            step = (end - start) / len(following)
            key = None
            for index in range(len(following)):
                key = following[key]
                spans[key] = (start + index * step, start + (index + 1) * step)
        return spans

    def _fill_slots(self, following: dict[str, str]) -> None:
        """Space each run of slots that have no time between the two that do."""
        for first in [slot for slot in following if slot in self.times]:
            run = [following.pop(first)]
            while run[-1] not in self.times:
                run.append(following.pop(run[-1]))
            step = (self.times[run[-1]] - self.times[first]) / len(run)
            self.times.update({slot: self.times[first] + index * step for index, slot in enumerate(run[:-1], 1)})


TIER_READERS = {
    **dict.fromkeys((".TextGrid", ".textgrid", ".Textgrid", ".TEXTGRID"), read_textgrid),
    **dict.fromkeys((".eaf", ".EAF"), read_elan),
}


def read_language_tiers(path: Path, audio: Path) -> LanguageTiers | None:
    """Return the tiers `language` and `language-ch0`, `language-ch1`, ... in the time of `audio`; None with none."""
    with _reading(path, "readable", "its editor"):
        data = path.read_bytes()
    text = data.replace(b"\0", b"").lower()  # UTF-16 too
    if b"language" not in text:  # parsing every transcript of a corpus would be slow
        if not any(signature in text for signature in _SIGNATURES):
            note(f"ignored {path}: damaged, or not a TextGrid or ELAN file")
        return None
    origin_seconds = 0.0
    if TIER_READERS[path.suffix] is read_textgrid:
        tiers, checksum = _load_textgrid(path)
        lacks_checksum = False
    else:
        with _reading(path, "an ELAN file", "ELAN"):
            document = Eaf(str(path), suppress_version_warning=True)
            timing = _ElanTiming(document)
            tiers = {name: timing.labels(name) for name in document.tiers if _LANGUAGE_TIER.fullmatch(name.strip())}
            tiers = {name: labels for name, labels in tiers.items() if labels}
            origin_seconds = _find_time_origin(document, audio) if tiers else 0.0
        checksum = dict(document.properties).get(ELAN_PROPERTY, "")
        lacks_checksum = not checksum and document.adocument.get("AUTHOR") == ELAN_AUTHOR and _FORMAT_2_HEADER in data
    matches = {name: match for name in tiers if (match := _LANGUAGE_TIER.fullmatch(name.strip()))}
    if not matches:
        return None
    is_unedited = lacks_checksum or checksum == compute_checksum(label for name in matches for label in tiers[name])
    labels = [
        (int(match[1]) if match[1] else None, _shift_label(label, origin_seconds))
        for name, match in matches.items()
        for label in _track(path, name, "", tiers[name], len(matches)).labels
    ]
    return LanguageTiers(labels, is_unedited)


def _shift_label(label: Label, seconds: float) -> Label:
    return Label(round(max(label.start + seconds, 0), 7), round(max(label.end + seconds, 0), 7), label.symbol)


def read_turns(audio: Path, pattern: str) -> list[tuple[float, float]] | None:
    """The spans that have text in the one tier that matches. None if the audio has no such file."""
    path = next((path for path in map(audio.with_suffix, TIER_READERS) if path.is_file()), None)
    if path is None:
        return None
    tracks = TIER_READERS[path.suffix](path, pattern, "turns", audio)
    if len(tracks) > 1:
        names = ", ".join(repr(track.name) for track in tracks)
        raise TonelidError(f"{path}: --turns {pattern!r} must match one speaker's tier, but matches {names}")
    turns: list[tuple[float, float]] = []
    for start, end, text in (label for track in tracks for label in track.labels):
        if text.strip() and start < end:
            if turns and start - turns[-1][1] <= _LONGEST_PAUSE:
                start = turns.pop()[0]
            turns.append((start, end))
    return turns
