"""What a preparer in local/ imports. See docs/preparers.md."""

from tonelid.audio.folders import find_audio, find_files, language_folders, loose_audio
from tonelid.corpus.own_clips import Clips, channels_of
from tonelid.corpus.parts import (
    SPLITS,
    in_corpus,
    label_locales,
    parts_in,
    remark,
    wav_scp_value,
    write_backgrounds,
    write_parts,
    write_release,
)
from tonelid.corpus.shortlist import shortlist
from tonelid.corpus.transcript_corpus import TranscriptCorpus, read_speakers
from tonelid.data.annotations.labels import CTM_NAME, SILENCE, Label, write_ctm
from tonelid.data.clip_manifest import Row, read_clip_manifest
from tonelid.data.datadir import Utterance, file_source, is_command, make_id, read_data_dir, write_data_dir
from tonelid.data.languages import iso_code, named_language
from tonelid.data.selection import write_selection
from tonelid.errors import TonelidError, note
from tonelid.files import numbered_lines, read_text, streamed_lines
from tonelid.phonetics.transcript_files import TIER_SUFFIXES, TRANSCRIPT_SUFFIXES, make_reading
from tonelid.settings import Settings

__all__ = [
    "CTM_NAME",
    "SILENCE",
    "SPLITS",
    "TIER_SUFFIXES",
    "TRANSCRIPT_SUFFIXES",
    "Clips",
    "Label",
    "Row",
    "Settings",
    "TonelidError",
    "TranscriptCorpus",
    "Utterance",
    "channels_of",
    "file_source",
    "find_audio",
    "find_files",
    "in_corpus",
    "is_command",
    "iso_code",
    "label_locales",
    "language_folders",
    "loose_audio",
    "make_id",
    "make_reading",
    "named_language",
    "note",
    "numbered_lines",
    "parts_in",
    "read_clip_manifest",
    "read_data_dir",
    "read_speakers",
    "read_text",
    "remark",
    "shortlist",
    "streamed_lines",
    "wav_scp_value",
    "write_backgrounds",
    "write_ctm",
    "write_data_dir",
    "write_parts",
    "write_release",
    "write_selection",
]  # fmt: skip
