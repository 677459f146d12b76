"""Phones from text, and speech with timed phones, from the espeak-ng library.

The library has one global voice, so use it from processes, never from threads.
"""

import ctypes
import re
import textwrap
from dataclasses import dataclass
from functools import cache
from itertools import chain
from typing import Any, NamedTuple

import espeakng_loader
import langcodes
import numpy as np

from tonelid.arrays import Floats
from tonelid.data.annotations.labels import SILENCE, Label
from tonelid.errors import TonelidError
from tonelid.phonetics.espeak_symbols import to_ipa

# From espeak-ng's speak_lib.h.
_SYNCHRONOUS = 2
_PHONEME_EVENTS, _IPA_EVENTS, _DONT_EXIT = 0x1, 0x2, 0x8000
_UTF8, _IPA, _BY_CHARACTER = 1, 2, 1
_END_OF_EVENTS, _PHONEME_EVENT = 0, 7
_RATE, _PITCH, _RANGE = 1, 3, 4

# espeak silently drops the end of a word or a clause that overflows its buffers.
_WORD = re.compile(r"[^\s\0]{1,48}")
_LONGEST_CLAUSE = 120

_SEPARATOR = "_"
_LANGUAGE_SWITCH = re.compile(r"\(\w")
# Other voices skip a Han character or say "Chinese letter", and do not always mark a switch.
_HAN = re.compile("[\u3400-\u9fff\uf900-\ufaff\U00020000-\U000323af]")
_READS_HAN = ("cmn", "hak", "yue")
# Where espeak's name is not the language's shortest tag, or several voices share the language.
_VOICES = {"en": "en-us", "fr": "fr-fr", "zh": "cmn", "no": "nb", "zh-hk": "yue"}
_WITHOUT_DICTIONARY = {"fo", "kaa", "xex"}  # listed, but espeakng-loader ships no rules for them
_SHORTEST_PAUSE_MS = 80  # shorter gaps are closures and syllable joins
_LONGEST_CLOSURE_MS = 120
_QUIET = 0.002


class _Voice(ctypes.Structure):
    _fields_ = (("name", ctypes.c_char_p), ("languages", ctypes.c_void_p), ("file", ctypes.c_char_p))


class _Event(ctypes.Structure):
    _fields_ = (
        ("type", ctypes.c_int),
        ("message", ctypes.c_uint),
        ("text_position", ctypes.c_int),
        ("length", ctypes.c_int),
        ("milliseconds", ctypes.c_int),
        ("sample", ctypes.c_int),
        ("user_data", ctypes.c_void_p),
        ("name", ctypes.c_char * 8),
    )


_Callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_int, ctypes.POINTER(_Event))


@dataclass(frozen=True)
class Speaker:
    """How a voice sounds, whatever its language."""

    variant: str = ""  # a file of espeak-ng-data/voices/!v
    pitch: int = 50  # 0 to 99
    pitch_range: int = 50  # 0 to 99
    words_per_minute: int = 175


class Synthesis(NamedTuple):
    samples: Floats  # within ±1
    rate: int
    labels: list[Label]  # they tile the audio, with SILENCE for pauses


class _Espeak:
    def __init__(self) -> None:
        self._library = ctypes.CDLL(espeakng_loader.get_library_path())
        self._library.espeak_ListVoices.restype = ctypes.POINTER(ctypes.POINTER(_Voice))
        self._library.espeak_TextToPhonemes.restype = ctypes.c_char_p
        data = espeakng_loader.get_data_path()
        options = _PHONEME_EVENTS | _IPA_EVENTS | _DONT_EXIT
        self.rate: int = self._library.espeak_Initialize(_SYNCHRONOUS, 1000, data.encode(), options)
        if self.rate <= 0:
            raise TonelidError(f"{data}: espeak-ng cannot read its data; reinstall espeakng-loader at a shorter path")
        self.files = self._list_voices()
        self._selected = ""

    def _list_voices(self) -> dict[str, str]:
        files: dict[str, str] = {}
        for voice in self._library.espeak_ListVoices(None):
            if not voice:
                break
            name = ctypes.string_at(voice.contents.languages + 1).decode()  # after a byte of priority
            if name not in _WITHOUT_DICTIONARY:
                files.setdefault(name.lower(), voice.contents.file.decode())
        return files

    def select(self, voice: str, variant: str = "") -> None:
        name = f"{self.files[voice]}+{variant}" if variant else self.files[voice]
        if name != self._selected:
            self._selected = ""
            if self._library.espeak_SetVoiceByName(name.encode()):
                raise TonelidError(f"espeak-ng cannot load the voice {name}")
            self._selected = name

    def transcribe(self, text: str) -> str:
        rest = ctypes.c_char_p(text.encode())
        mode = _IPA | ord(_SEPARATOR) << 8
        clauses = []
        while rest:  # each call takes one clause and moves the pointer
            clauses.append(self._library.espeak_TextToPhonemes(ctypes.byref(rest), _UTF8, mode) or b"")
        return b" ".join(clauses).decode(errors="ignore")

    def speak(self, text: str, speaker: Speaker) -> tuple[Floats, list[tuple[int, str]]]:
        """The samples, and the millisecond at which each of espeak's phonemes starts."""
        chunks: list[bytes] = []
        onsets: list[tuple[int, str]] = []

        def receive(samples: int | None, count: int, events: Any) -> int:
            if samples:
                chunks.append(ctypes.string_at(samples, 2 * count))
            for event in events:
                if event.type == _END_OF_EVENTS:
                    break
                if event.type == _PHONEME_EVENT:
                    onsets.append((event.milliseconds, event.name.decode(errors="ignore")))  # cut at 8 bytes
            return 0

        callback = _Callback(receive)
        self._library.espeak_SetSynthCallback(callback)
        self._library.espeak_SetParameter(_RATE, speaker.words_per_minute, 0)
        self._library.espeak_SetParameter(_PITCH, speaker.pitch, 0)
        self._library.espeak_SetParameter(_RANGE, speaker.pitch_range, 0)
        self._library.espeak_ng_SetRandSeed(ctypes.c_long(1))  # it is otherwise seeded from the clock
        data = text.encode()
        if self._library.espeak_Synth(data, ctypes.c_size_t(len(data) + 1), 0, _BY_CHARACTER, 0, _UTF8, None, None):
            raise TonelidError(f"espeak-ng failed to speak {text!r}")
        return np.frombuffer(b"".join(chunks), np.int16).astype(np.float32) / 32768, onsets


_espeak = cache(_Espeak)


@cache
def voice_for(language: str) -> str | None:
    """espeak's voice for a label such as eng, en, cmn or pt-BR, or None if it has none."""
    tags = [language.replace("_", "-")]
    if langcodes.tag_is_valid(language):
        tags += [langcodes.standardize_tag(language, macro=macro) for macro in (False, True)]
        tags += [tag.partition("-")[0] for tag in tags]
    names = (_VOICES.get(tag.lower(), tag.lower()) for tag in tags)
    return next((name for name in names if name in _espeak().files), None)


def pronounce(text: str, language: str) -> list[list[str]] | None:
    """The IPA phones of each word, without stress or tone.

    None if espeak has no voice for the language, or would read any of the text as another language.
    """
    voice = voice_for(language)
    if voice is None or (_HAN.search(text) and not voice.startswith(_READS_HAN)):
        return None
    _espeak().select(voice)
    pieces = textwrap.wrap(" ".join(_WORD.findall(text)), _LONGEST_CLAUSE, break_on_hyphens=False)
    transcript = " ".join(map(_espeak().transcribe, pieces))
    if _LANGUAGE_SWITCH.search(transcript):
        return None
    words = (list(chain.from_iterable(to_ipa(word.split(_SEPARATOR), voice))) for word in transcript.split())
    return [word for word in words if word]


def synthesise(text: str, language: str, speaker: Speaker) -> Synthesis:
    """Speak text that `pronounce` accepts. The same calls in a new process give the same samples."""
    voice = voice_for(language)
    if voice is None:
        raise TonelidError(f"espeak-ng has no voice for the language {language}")
    espeak = _espeak()
    espeak.select(voice, speaker.variant)
    samples, onsets = espeak.speak(text, speaker)
    if any(_LANGUAGE_SWITCH.match(name) for _, name in onsets):
        raise TonelidError(f"espeak-ng cannot read {text!r} as {language}")
    return Synthesis(samples, espeak.rate, _labels(samples, espeak.rate, onsets, voice))


def _labels(samples: Floats, rate: int, onsets: list[tuple[int, str]], voice: str) -> list[Label]:
    total = len(samples) * 1000 // rate
    names = [name for _, name in onsets]
    times = [*(min(time, total) for time, _ in onsets), total]
    starts = [(0, SILENCE)]
    for name, phones, start, end in zip(names, to_ipa(names, voice), times, times[1:], strict=False):
        if not name and starts[-1][1] != SILENCE:
            starts.append((start, SILENCE))
        if phones:
            last, symbol = starts[-1]
            if symbol != SILENCE:
                start = _closure_start(samples, rate, max(last + 10, start - _LONGEST_CLOSURE_MS), start)
            elif len(starts) > 1 and start - last < _SHORTEST_PAUSE_MS:
                start = starts.pop()[0]
            starts += [(start + (end - start) * i // len(phones), phone) for i, phone in enumerate(phones)]
    ends = [*(start for start, _ in starts[1:]), total]
    spans = zip(starts, ends, strict=True)
    return [Label(start / 1000, end / 1000, symbol) for (start, symbol), end in spans if end > start]


def _closure_start(samples: Floats, rate: int, earliest: int, onset: int) -> int:
    """espeak times a stop from its burst; the quiet before that belongs to the stop, not to the phone before."""
    if earliest >= onset:
        return onset
    loud = np.flatnonzero(np.abs(samples[earliest * rate // 1000 : onset * rate // 1000]) > _QUIET)
    return min(onset, earliest + (int(loud[-1]) * 1000 // rate + 1 if len(loud) else 0))
