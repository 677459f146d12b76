"""DoReCo as a folder per glottocode, holding phones.ctm in X-SAMPA and utt2spk."""

from pathlib import Path

from tonelid.corpus import (
    CTM_NAME,
    Settings,
    TonelidError,
    TranscriptCorpus,
    language_folders,
    make_reading,
    read_speakers,
)


def prepare(corpus_dir: Path, out_dir: Path, settings: Settings) -> None:
    folders = {code: folder for code, folder in language_folders(corpus_dir, ()) if (folder / CTM_NAME).exists()}
    wanted = {*settings.targets, *settings.non_targets, *settings.unseen} if settings.targets else set(folders)
    if folders and not settings.allow_missing and (missing := wanted - folders.keys()):
        raise TonelidError(f"{corpus_dir}: no {min(missing)}/{CTM_NAME}; its languages are {' '.join(folders)}")
    corpus = TranscriptCorpus(make_reading("x-sampa", settings.tiers, settings.phones_per_second))
    for code in sorted(wanted & folders.keys()):
        speakers = read_speakers(folders[code])
        for name, _, labels in corpus.read(folders[code] / CTM_NAME):
            if name not in speakers:
                raise TonelidError(f"{folders[code] / 'utt2spk'}: no speaker for {name}")
            corpus.add(code, speakers[name], f"{code}/{name}", labels)
    corpus.write(corpus_dir, out_dir, f"<glottocode>/{CTM_NAME}; for DoReCo's TextGrids use --corpus transcripts")
