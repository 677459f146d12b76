"""FLEURS: as released, as Lhotse unpacks it, or as a plain folder of clips per locale."""

from collections import defaultdict
from pathlib import Path

from tonelid.corpus import (
    SPLITS,
    Settings,
    TonelidError,
    Utterance,
    file_source,
    find_audio,
    label_locales,
    language_folders,
    make_id,
    numbered_lines,
    remark,
    write_release,
)


def prepare(corpus_dir: Path, out_dir: Path, settings: Settings) -> None:
    root = corpus_dir / "data" if (corpus_dir / "data").is_dir() else corpus_dir
    parts: dict[str, list[Utterance]] = defaultdict(list)
    folders = {locale: folder for locale, folder in language_folders(root, ()) if locale != "metadata"}
    labels, remarks = label_locales(folders, settings)
    for message in remarks:
        remark(out_dir, message)
    for locale, language in labels.items():
        folder = folders[locale]
        texts = read_texts([folder, root / "metadata" / locale])
        clips = find_audio(folder)
        if not clips and (archives := sorted(folder.glob("audio/*.tar.gz"))):
            raise TonelidError(f"{archives[0]}: unpack it first, where it lies")
        for clip in clips:
            split = clip.parent.name if clip.parent.name in SPLITS else "all"
            key = make_id(f"{locale}_{split}_{clip.name}")
            parts[split].append(Utterance(key, key, file_source(clip), key, language, text=texts.get(clip.name)))
    write_release(corpus_dir, out_dir, parts, "[data/]<locale>/[audio/][<split>/]<clip>.wav")
    if (out_dir / "all").is_dir():
        remark(
            out_dir, "FLEURS names no speakers, so without its train and test sets speakers may leak across the split"
        )


def read_texts(folders: list[Path]) -> dict[str, str]:
    """Each file's raw text. The tables have no header, and their quotation marks are only text."""
    texts = {}
    for table in filter(Path.is_file, (folder / f"{split}.tsv" for folder in folders for split in SPLITS)):
        for number, line in numbered_lines(table):
            cells = line.split("\t")
            if len(cells) < 3:
                raise TonelidError(f"{table}:{number}: expected a sentence id, file name and text, separated by tabs")
            texts[cells[1]] = cells[2]
    return texts
