"""Turning run.sh's options and conf/ into the experiment of a work directory."""

import os
from collections.abc import Mapping
from pathlib import Path

from tonelid.conf import read_confs
from tonelid.errors import TonelidError, note
from tonelid.experiment import stamps
from tonelid.experiment.transcript_systems import broad_sets
from tonelid.experiment.work import Work
from tonelid.files import read_json, write_json
from tonelid.phonetics.classes import read_class_set
from tonelid.phonetics.ipa import FEATURES
from tonelid.recipe_files import class_table, default_conf, preparer_scripts
from tonelid.settings import Settings, parse_settings, parse_value
from tonelid.streams import stream_class


def configure(
    work: Work, stage: int | None, config: Path | None, options: Mapping[str, str], stop_stage: int = stamps.LAST_STAGE
) -> Settings:
    """Settle and record the settings. With a `stage`, the earlier command line still holds."""
    for name, text in options.items():
        parse_value(name, text, "command line")
    continuing = stage is not None and work.settings_file.exists() and (stage > 0 or "corpus" not in options)
    earlier = read_json(work.settings_file) if continuing else {"config": None, "options": {}, "confs": {}}
    config = config.absolute() if config else earlier["config"] and Path(earlier["config"])
    given = earlier["options"] | _with_absolute_paths(options)
    confs = read_confs(config, given)
    for name in earlier["options"].keys() - options.keys():
        if earlier["confs"].get(name) != confs.get(name) != given[name]:
            note(
                f"conf now says {name}={confs[name]}, but the earlier option --{name.replace('_', '-')} {given[name]} "
                "still holds; give the option again to change it"
            )
    texts = _with_absolute_paths(confs) | given
    settings = parse_settings(texts, str(default_conf()))
    for name in (settings.broad_classes, *broad_sets(settings)):
        read_class_set(class_table(name))
    if strange := [feature for feature in settings.articulatory if feature not in FEATURES]:
        raise TonelidError(f"setting articulatory: {strange[0]} must be one of: {', '.join(FEATURES)}")
    needs = {name: sorted(stream_class(name).needs) for name in settings.streams}
    if not [name for name in settings.streams if name != "pitch" and stream_class(name).serves == "fused"]:
        raise TonelidError(
            f"setting streams: {' and '.join(settings.streams)} cannot name a language alone; add another"
        )
    if stage:
        stamps.check_inputs(work, stage, texts)
    else:
        _check_corpus(work, settings)
    stamps.check_outputs(work, range(stage or 0, stop_stage + 1))
    record = {"config": config and str(config), "options": given, "confs": confs, "settings": texts, "needs": needs}
    write_json(work.settings_file, record)
    return settings


def _with_absolute_paths(texts: Mapping[str, str]) -> dict[str, str]:
    def absolute(text: str) -> str:
        return os.path.abspath(Path(text).expanduser()) if text else ""  # noqa: PTH100 (resolve() would follow links)

    def is_path(name: str, text: str) -> bool:
        if name in ("encoder", "background", "scout", "large_encoder"):
            return text not in ("none", "auto") and Path(text).expanduser().is_dir()
        return name.endswith("_dir") or (name == "alphabet" and Path(text).expanduser().is_file())

    return {name: absolute(text) if is_path(name, text) else text for name, text in texts.items()}


def _check_corpus(work: Work, settings: Settings) -> None:
    known = preparer_scripts()
    limited = [word.partition(":")[0] for word in settings.corpus_languages]
    for setting, names in (("corpus", settings.corpora), ("corpus_languages", limited)):
        if strange := [name for name in names if name not in known]:
            raise TonelidError(f"setting {setting}={strange[0]} must be one of: {', '.join(known)}")
    if settings.corpora == ("demo",) and settings.corpus_dir:
        raise TonelidError("--corpus-dir needs --corpus as well, such as --corpus folder")
    if len(settings.corpora) > 1 and settings.corpus_dir:
        options = " ".join(f"--{name.replace('_', '-')}-dir" for name in settings.corpora if name != "demo")
        raise TonelidError(f"--corpus-dir serves one corpus; give each of several its own path: {options}")
    reasons = [reason for reason in map(settings.why_missing, settings.corpora) if reason]
    if reasons and (not settings.allow_missing or len(reasons) == len(settings.corpora)):
        raise TonelidError("; ".join(reasons))
    ours = [path for stage in range(stamps.LAST_STAGE + 1) for path in work.outputs(stage)]
    for corpus in (Path(path).resolve() for path in map(settings.path_of, settings.corpora) if path):
        if corpus == work.data.resolve() or any(corpus.is_relative_to(path.resolve()) for path in ours):
            raise TonelidError(f"the recipe would write over the corpus in {corpus}; give another --work-dir")
