"""The OGI 22-language corpus, LDC2005S26. A call is a speaker."""

import re
from pathlib import Path

from tonelid.corpus import (
    Settings,
    Utterance,
    find_files,
    make_id,
    named_language,
    note,
    remark,
    wav_scp_value,
    write_release,
)

NAME = re.compile(r"([a-z]{2})-(\d+)\.(.+)", re.IGNORECASE)
# For copies without language folders. MA, PO and SW could each be two of the corpus's languages.
PREFIXES = {
    "AR": "ara", "CA": "yue", "CZ": "ces", "EN": "eng", "FA": "fas", "FR": "fra", "GE": "deu", "HI": "hin",
    "HU": "hun", "IT": "ita", "JA": "jpn", "KO": "kor", "RU": "rus", "SP": "spa", "TA": "tam", "VI": "vie",
}  # fmt: skip


def prepare(corpus_dir: Path, out_dir: Path, settings: Settings) -> None:
    root = next((path for path in (corpus_dir / "speech", corpus_dir / "SPEECH") if path.is_dir()), corpus_dir)
    utterances, strange = [], set()
    for path in find_files(root, (".wav",)):
        if not (name := NAME.fullmatch(path.stem)):
            note(f"skipped {path}: it is not named like EN-105.nlang.wav")
            continue
        prefix = name[1].upper()
        language = named_language(path.relative_to(root).parts[:-1]) or PREFIXES.get(prefix, prefix)
        if language == prefix:
            strange.add(prefix)
        if settings.uses(language):
            speaker = f"{language}_{int(name[2]):05}"
            key = make_id(speaker, name[3])
            utterances.append(Utterance(key, key, wav_scp_value(path), speaker, language))
    if strange:
        remark(
            out_dir,
            f"The prefixes {' '.join(sorted(strange))} name no sure language, so they serve as labels; "
            "put their calls in folders such as speech/swedish/",
        )
    write_release(corpus_dir, out_dir, {"all": utterances}, "speech/[<language>/]10/EN-105.nlang.wav")
