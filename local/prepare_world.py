"""A folder of corpora, each in folders whose names start with its own, such as fleurs/ and fleurs-more/."""

import runpy
import tempfile
from dataclasses import replace
from pathlib import Path

from tonelid.corpus import (
    Settings,
    TonelidError,
    Utterance,
    find_audio,
    in_corpus,
    parts_in,
    read_data_dir,
    write_backgrounds,
    write_data_dir,
)

PREPARERS = {"commonvoice": "commonvoice", "fleurs": "fleurs", "voxlingua107": "voxlingua107", "learners": "folder"}
BACKGROUNDS = ("sounds", "music")
SAME_LANGUAGE = {"nor": "nob"}


def prepare(corpus_dir: Path, out_dir: Path, settings: Settings) -> None:
    utterances: list[Utterance] = []
    for corpus, preparer in PREPARERS.items():
        for folder in filter(Path.is_dir, sorted(corpus_dir.glob(f"{corpus}*"))):
            with tempfile.TemporaryDirectory() as scratch:
                script = runpy.run_path(str(Path(__file__).with_name(f"prepare_{preparer}.py")))
                script["prepare"](folder, Path(scratch), settings)
                utterances += [
                    in_corpus(corpus, one) for part in parts_in(Path(scratch)) for one in read_data_dir(part)
                ]
    relabelled = [replace(one, language=SAME_LANGUAGE.get(str(one.language), one.language)) for one in utterances]
    # A language that only the shared corpora have could get no statistics.
    languages = {one.language for one in relabelled if one.corpus not in settings.shared_corpora}
    if not languages:
        raise TonelidError(f"{corpus_dir}: expected folders such as commonvoice/ and fleurs/")
    write_data_dir(out_dir / "all", (one for one in relabelled if one.language in languages))
    folders = [folder for name in BACKGROUNDS for folder in sorted(corpus_dir.glob(f"{name}*"))]
    write_backgrounds(out_dir, (path for folder in folders for path in find_audio(folder)))
