"""Timelines as tiers, for Praat and ELAN."""

import mimetypes
import os
import re
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import quote
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from tonelid.data.annotations.labels import Label
from tonelid.data.annotations.provenance import ELAN_AUTHOR, ELAN_PROPERTY, compute_checksum, embed_in_time
from tonelid.timelines.channel import Channel, with_channel

_TIER = "language"
_NOT_XML = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")
_SCHEMA = {
    "xmlns:xsi": "http://www.w3.org/2001/XMLSchema-instance",
    "xsi:noNamespaceSchemaLocation": "http://www.mpi.nl/tools/elan/EAFv3.0.xsd",
}


def textgrid(channels: Sequence[Channel]) -> str:
    from praatio.textgrid import IntervalTier, Textgrid  # slow to import

    grid = Textgrid()
    audio_end = max(channel.end for channel in channels)
    end = embed_in_time(audio_end, _compute_timeline_checksum(channels))
    for channel in channels:
        intervals = [(one.start, end if one.end == audio_end else one.end, one.language) for one in channel.segments]
        grid.addTier(IntervalTier(with_channel(_TIER, channel.number), intervals, 0, end))
    with tempfile.TemporaryDirectory() as folder:  # praatio writes only to a path
        grid.save(f"{folder}/grid", "long_textgrid", includeBlankSpaces=True)
        return Path(folder, "grid").read_text(encoding="utf-8")


def eaf(channels: Sequence[Channel], media: Path | None, folder: Path | None) -> str:
    """`folder` is where the file will lie; None is beside its media."""
    now = datetime.now(UTC).isoformat(timespec="seconds")
    document = Element("ANNOTATION_DOCUMENT", _SCHEMA, AUTHOR=ELAN_AUTHOR, DATE=now, FORMAT="3.0", VERSION="3.0")
    header = SubElement(document, "HEADER", MEDIA_FILE="", TIME_UNITS="milliseconds")
    if media:
        SubElement(header, "MEDIA_DESCRIPTOR", _media_descriptor(media, folder or media.parent))
    order = SubElement(document, "TIME_ORDER")
    slots: list[tuple[int, str]] = []

    def slot(seconds: float) -> str:
        """Never shared, so that moving one boundary in ELAN moves no other."""
        slots.append((round(1000 * seconds), name := f"ts{len(slots) + 1}"))
        return name

    count = 0
    for channel in channels:
        tier = SubElement(document, "TIER", LINGUISTIC_TYPE_REF=_TIER, TIER_ID=with_channel(_TIER, channel.number))
        for one in channel.segments:
            count += 1
            fields = {"ANNOTATION_ID": f"a{count}", "TIME_SLOT_REF1": slot(one.start), "TIME_SLOT_REF2": slot(one.end)}
            annotation = SubElement(SubElement(tier, "ANNOTATION"), "ALIGNABLE_ANNOTATION", fields)
            SubElement(annotation, "ANNOTATION_VALUE").text = one.language
    for time, name in sorted(slots, key=lambda pair: pair[0]):
        SubElement(order, "TIME_SLOT", TIME_SLOT_ID=name, TIME_VALUE=str(time))
    SubElement(header, "PROPERTY", NAME="lastUsedAnnotationId").text = str(count)
    SubElement(header, "PROPERTY", NAME=ELAN_PROPERTY).text = _compute_timeline_checksum(channels)
    SubElement(document, "LINGUISTIC_TYPE", GRAPHIC_REFERENCES="false", LINGUISTIC_TYPE_ID=_TIER, TIME_ALIGNABLE="true")
    indent(document)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(document, "unicode")}\n'


def _compute_timeline_checksum(channels: Sequence[Channel]) -> str:
    segments = (segment for channel in channels for segment in channel.segments)
    return compute_checksum(Label(segment.start, segment.end, segment.language) for segment in segments)


def _media_descriptor(media: Path, folder: Path) -> dict[str, str]:
    media = media.parent.resolve() / media.name  # a link keeps its own name, which its target may lack
    kind = "video/*" if (mimetypes.guess_type(media.name)[0] or "").startswith("video/") else "audio/*"
    absolute = _url(media.as_posix())
    descriptor = {
        "MEDIA_URL": f"file:{absolute}" if absolute.startswith("//") else f"file:///{absolute.lstrip('/')}",
        "MIME_TYPE": "audio/x-wav" if media.suffix.lower() == ".wav" else kind,  # for which ELAN draws a waveform
    }
    with suppress(ValueError):  # no relative path leads to another drive
        relative = _url(Path(os.path.relpath(media, folder.resolve())).as_posix())
        descriptor["RELATIVE_MEDIA_URL"] = relative if relative.startswith("../") else f"./{relative}"
    return descriptor


def _url(path: str) -> str:
    """ELAN takes what follows `file:` as a path, without decoding %20, so only what XML cannot hold is encoded."""
    return _NOT_XML.sub(lambda found: quote(os.fsencode(found[0])), path)
