"""What `tonelid segment` calls each input, in lines and on disk, so that no two are confused."""

import hashlib
import os
from argparse import Namespace
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from tonelid.cli.inputs import Input, find_inputs
from tonelid.data.datadir import Utterance, is_command
from tonelid.errors import note
from tonelid.output_index import InputIdentity
from tonelid.timelines.clips import is_clip, safe_name


@dataclass(frozen=True)
class Named:
    input: Input
    identity: InputIdentity
    recording_ids: list[str]  # in order of preference; the later ones are for when another run's input has the first
    stems: list[Path]  # likewise, for its timeline's file less the suffix; empty if there is nowhere to put one


def media_of(one: Input) -> Path | None:
    """The file that holds just this audio, if there is one."""
    source = one.source
    if isinstance(source, Utterance) and not (source.start or source.end or is_command(str(source.source))):
        source = Path(str(source.source))
    return source if isinstance(source, Path) and os.path.isfile(source) else None


def name_inputs(arguments: Namespace, labels: Collection[str]) -> list[Named]:
    """Leave out what `--clips` wrote in the directories of the model's `labels`."""
    clip_directories = set(map(safe_name, labels))
    found: dict[str, tuple[Input, Path]] = {}  # by where it is, so that a file given twice is heard once
    clip_count = 0
    for name in arguments.files:
        for one in find_inputs([name], speech=True, allow_pipes=arguments.allow_pipes):
            if (
                arguments.clips
                and one.file
                and is_clip(one.file, arguments.clips)
                and one.file.absolute().parent.name in clip_directories
            ):
                clip_count += 1
                continue
            path = one.source if isinstance(one.source, Path) else Path(name, one.name)
            channel_suffix = "" if one.channel is None else f"#{one.channel}"
            found.setdefault(os.path.normpath(path.absolute()) + channel_suffix, (one, _below(name, one)))
    if clip_count:
        note(f"left out {clip_count} input(s) that are clips in {arguments.clips}")
    inputs = [item for item, _ in found.values()]
    identities = [item.compute_identity(_describe_selection(item, arguments)) for item in inputs]
    ids, stems = [], []
    for (whole, (one, below)), identity in zip(found.items(), identities, strict=True):
        path_tag = _make_tag(whole)
        version_tag = _make_tag(ascii(identity))
        parent = version_tag if one.source is None else Path(whole).parent.name
        names = (below.name, f"{parent}_{below.name}", f"{below.name}_{path_tag}", f"{below.name}_{version_tag}")
        ids.append(["_".join(name.split()) for name in names])
        if arguments.output_dir:
            paths = (below, parent / below, f"{below}_{path_tag}", f"{below}_{version_tag}")
            stems.append([str(arguments.output_dir / path) for path in paths])
        elif media := media_of(one):
            stems.append([str(media.with_suffix("")), str(media), f"{media.with_suffix('')}_{version_tag}"])
        else:
            stems.append([""])
    return [
        Named(item, identity, recording_ids, [Path(stem) for stem in candidates if stem])
        for item, identity, recording_ids, candidates in zip(
            inputs, identities, _distinct(ids), _distinct(stems), strict=True
        )
    ]


def _describe_selection(item: Input, arguments: Namespace) -> str:
    """Return what else distinguishes its outputs: the channel, the track, and the path of a symbolic link."""
    link = ""
    if item.file and os.path.islink(item.file):
        link = os.path.relpath(item.file.parent.resolve() / item.file.name, os.path.realpath(item.file))
    return f" {None if arguments.channel == 'each' else arguments.channel} {arguments.track} {link}"


def _make_tag(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:8]


def _below(argument: str, one: Input) -> Path:
    """Its path within the folder that was given, less the suffix."""
    if not isinstance(one.source, Path):
        return Path("stdin" if one.source is None else safe_name(one.name))
    folder = one.source.parent.relative_to(argument) if Path(argument).is_dir() else Path()
    return folder / one.source.stem


def _distinct(choices: Sequence[list[str]]) -> Sequence[list[str]]:
    """Each one's choices from the first that no other wants, or else its last. Many disks ignore case."""
    while True:
        wanted = Counter(names[0].casefold() for names in choices)
        rest = [names[1:] if wanted[names[0].casefold()] > 1 and names[1:] else names for names in choices]
        if rest == choices:
            return choices
        choices = rest
