"""Stage 0: run each corpus's preparer in local/, and join several with each one's name before its ids."""

import runpy
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from tonelid.corpus.parts import REMARKS_NAME, in_corpus, parts_in, read_remarks, remark, write_parts
from tonelid.data.annotations.labels import CTM_NAME, Label, read_ctm, write_ctm
from tonelid.data.datadir import Utterance, read_data_dir
from tonelid.errors import TonelidError
from tonelid.experiment.work import Work
from tonelid.files import write_lines
from tonelid.recipe_files import preparer_scripts
from tonelid.settings import Settings


def prepare_corpora(work: Work) -> None:
    settings, several = work.settings, len(work.settings.corpora) > 1
    present = list(filter(settings.has_corpus, settings.corpora))
    for corpus in present:
        prepare = runpy.run_path(str(preparer_scripts()[corpus]))["prepare"]
        prepare(Path(settings.path_of(corpus)), work.corpus(corpus) if several else work.prepared, settings)
    if several:
        _combine(work, present)


def _combine(work: Work, present: Sequence[str]) -> None:
    settings = work.settings
    remarks = [f"{corpus}: {line}" for corpus in present for line in read_remarks(work.corpus(corpus))]
    write_lines(work.prepared / REMARKS_NAME, remarks)
    for corpus in settings.corpora:
        if corpus not in present:
            remark(work.prepared, f"Running without the corpus {corpus}: {settings.why_missing(corpus)}.")
    parts: dict[str, list[Utterance]] = defaultdict(list)
    labels: dict[str, list[Label]] = {}
    languages: dict[str, set[str]] = defaultdict(set)
    for corpus in present:
        for part in parts_in(work.corpus(corpus)):
            utterances = read_part(corpus, part, settings)
            parts[part.name] += utterances
            languages[corpus] |= {str(one.language) for one in utterances if settings.uses(one.language)}
            if (part / CTM_NAME).exists():
                labels |= {f"{corpus}.{name}": own for name, own in read_ctm(part / CTM_NAME).items()}
    if not any(parts.values()):
        raise TonelidError(f"setting corpus_languages leaves nothing of {' and '.join(present)}")
    write_parts(work.prepared, parts)
    for part in parts_in(work.prepared) if labels else ():
        write_ctm(part / CTM_NAME, {one.recording: labels.get(one.recording, []) for one in read_data_dir(part)})
    warn_of_lone_sources(work.prepared, languages)


def read_part(corpus: str, part: Path, settings: Settings) -> list[Utterance]:
    only = settings.languages_from(corpus)
    return [in_corpus(corpus, one) for one in read_data_dir(part) if not only or one.language in only]


def warn_of_lone_sources(out_dir: Path, languages: dict[str, set[str]]) -> None:
    for corpus, own in languages.items():
        elsewhere = set().union(*(found for other, found in languages.items() if other != corpus))
        if own - elsewhere and elsewhere - own:
            remark(
                out_dir,
                f"Only {corpus} has {' '.join(sorted(own - elsewhere))}, and it lacks other languages, "
                "so the model may learn the microphone instead of the language.",
            )
