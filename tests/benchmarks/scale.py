"""Ten times a task, seven times its languages, a three-hour file, a million utterances, and all of Common Voice.

Usage: python tests/benchmarks/scale.py WORK_DIR OUTPUT [run.sh options]   (WORK_DIR is a finished run of the task)
       python tests/benchmarks/scale.py commonvoice SAMPLE_DIR OUTPUT [SHARE]   (any sample of it, in its layout)

The copies differ in speed and keep their speakers, so they measure time, memory and disk, not accuracy.
"""

import hashlib
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import common  # isort: skip
import numpy as np
import prepare_commonvoice
import soundfile
import soxr

from recipe_helpers import ROOT, TONELID, settings
from timing import shell, stages
from tonelid.audio.recording import read_audio
from tonelid.conf import read_conf
from tonelid.data.datadir import Utterance, read_data_dir, write_data_dir
from tonelid.data.kaldi_tables import read_table
from tonelid.data.trials import read_pieces
from tonelid.experiment.work import Work
from tonelid.files import read_json

# Thousands of rows: a guess at the proportions of the standard task's locales. They add up to seven million.
THOUSANDS = {
    "en": 1900, "de": 960, "fr": 800, "es": 540, "fa": 400, "it": 320, "eu": 300, "zh-CN": 260, "ja": 260, "ru": 200,
    "th": 160, "pt": 150, "pl": 140, "ta": 130, "tr": 110, "zh-HK": 90, "ka": 80, "nl": 70, "ar": 50, "sv-SE": 30,
    "id": 20, "mn": 15, "hi": 10, "vi": 5,
}  # fmt: skip
ROWS_A_SPEAKER = 30


def perturbed(work, corpus, speeds, as_dialects):
    def copies(utterance):
        samples = read_audio(Path(utterance.source))
        for index, speed in enumerate(speeds):
            name = f"{utterance.id}-{index}"
            soundfile.write(corpus / f"{name}.wav", soxr.resample(samples, 16000 * speed, 16000, "QQ"), 16000)
            copy = replace(utterance, id=name, recording=name, source=str(corpus / f"{name}.wav"), duration=None)
            yield replace(copy, language=f"{copy.language}.{index}") if as_dialects and index else copy

    corpus.mkdir(parents=True)
    hours = 0
    for split in ("train", "test"):
        utterances = read_data_dir(work / "data" / split)
        hours += len(speeds) * sum(utterance.duration for utterance in utterances) / 3600
        write_data_dir(
            corpus / split,
            [copy for own in common.in_parallel(lambda one: list(copies(one)), utterances) for copy in own],
        )
    return hours


def recipe(work, output, speeds, options, as_dialects=False):
    hours, texts = perturbed(work, output / "corpus", speeds, as_dialects), Work(work).record["settings"]
    if as_dialects:  # every language is a target, and the small encoder spares time where their number has no effect
        texts = {**texts, "targets": "", "non_targets": "", "encoder": "openai/whisper-tiny"}
    task = [
        word for name in ("targets", "non_targets", "recognisers", "encoder") for word in (f"--{name}", texts[name])
    ]
    languages = {utterance.language for utterance in read_data_dir(output / "corpus" / "train")}
    print(f"== The recipe on {hours:.1f} hours, {len(languages)} languages ==")
    seconds = stages(output / "work", "--corpus", "kaldi", "--corpus-dir", output / "corpus", *task, *options)
    megabytes = int(subprocess.check_output(["du", "-sm", output / "work"]).split()[0])
    print(f"  {megabytes} MB on disk, {megabytes / hours:.0f} MB an hour", flush=True)
    return seconds


def long_file(work, output):
    print("== Three hours ==")
    clips = sorted(common.test_clips(work), key=lambda clip: clip[1])
    samples = np.concatenate([read_audio(path) for path, _ in clips])
    with soundfile.SoundFile(output / "long.wav", "w", 16000, 1) as file:
        while missing := 3 * 3600 * 16000 - file.tell():
            file.write(samples[:missing])
    for name in ("identify", "segment"):
        shell(name, TONELID, name, "--model", work / "exp" / "model", output / "long.wav")


def data_tools(output):
    print("== A million utterances ==")
    names = ((f"s{index // 100:05}", f"s{index // 100:05}-{index:07}", f"l{index // 10_000}") for index in range(10**6))
    big = output / "million"
    write_data_dir(big, (Utterance(name, name, f"/audio/{name}.wav", speaker, label) for speaker, name, label in names))
    shell("validate", ROOT / "utils/validate_data_dir.sh", big)
    shell("fix", ROOT / "utils/fix_data_dir.sh", big)
    shell("split", ROOT / "utils/split_data.sh", big, 8)
    shell("subset", ROOT / "utils/subset_data_dir.sh", big, 500_000, output / "half")
    shell("combine", ROOT / "utils/combine_data.sh", output / "again", *big.glob("split8/*"))


def synthetic_locale(sample, folder, count):
    """A table of `count` rows, whose sentences and clips are the sample's. A few speakers say much, and most little."""
    header, *rows = (sample / "validated.tsv").read_text().splitlines()
    rows = [row.split("\t", 2) for row in rows]
    speakers = count // ROWS_A_SPEAKER + 1
    clients = [hashlib.sha512(f"{folder.name} {number}".encode()).hexdigest() for number in range(speakers)]
    (folder / "clips").mkdir(parents=True)
    with (folder / "validated.tsv").open("w") as table:
        print(header, file=table)
        for number, draw in enumerate(np.random.default_rng(count).random(count).tolist()):
            rest = rows[number % len(rows)][2]
            table.write(f"{clients[int(speakers * draw**4)]}\tcommon_voice_{folder.name}_{number}.mp3\t{rest}\n")
    return [sample / "clips" / name for _, name, _ in rows]


def common_voice(sample, output, share=1.0):
    """Stage 0 on a synthetic table. `share` scales its rows and the caps."""
    corpus, work = output / "corpus", output / "work"
    counts = {locale: round(1000 * thousands * share) for locale, thousands in THOUSANDS.items()}
    clips = {locale: synthetic_locale(sample / locale, corpus / locale, count) for locale, count in counts.items()}
    print(f"== A synthetic Common Voice of {sum(counts.values()):,} rows ==")
    caps = {"max_hours": str(10 * share), "max_test_hours": str(2 * share)}

    # Seven million links would take long to make, so the preparer is first asked which clips it lists.
    prepare_commonvoice.prepare(
        corpus, output / "listed", settings(**read_conf(ROOT / "conf/commonvoice.conf"), **caps)
    )
    for link in map(Path, read_table(output / "listed/all/wav.scp", str).values.values()):
        own = clips[link.parents[1].name]
        link.symlink_to(own[int(link.stem.rpartition("_")[2]) % len(own)])

    options = ["--corpus", "commonvoice", "--corpus-dir", corpus, *(f"--{name}={text}" for name, text in caps.items())]
    shell("stage 0", ROOT / "run.sh", "--work-dir", work, *options, "--encoder", "none", "--stop-stage", 0)
    print(f"  {sum(len(read_json(path)) for path in Work(work).measured.iterdir()):,} clips opened")
    for split in ("train", "test"):
        utterances = read_data_dir(work / "data" / split)
        print(f"  {split}: {len(utterances):,} clips, {sum(one.duration for one in utterances) / 3600:.1f} hours")
    trial = next(iter(read_pieces(work / "data/test_30s")))
    shell("a trial's pipe", TONELID.with_name("tonelid-recipe"), "trial-audio", work / "data/test_30s", trial)


if __name__ == "__main__" and sys.argv[1] == "commonvoice":
    common_voice(Path(sys.argv[2]).absolute(), Path(sys.argv[3]).absolute(), *map(float, sys.argv[4:]))
elif __name__ == "__main__":
    source, destination = (Path(word).absolute() for word in sys.argv[1:3])
    destination.mkdir(parents=True)
    long_file(source, destination)
    once = recipe(source, destination / "once", [1.0], sys.argv[3:])
    tenfold = recipe(source, destination / "tenfold", np.linspace(0.91, 1.09, 10), sys.argv[3:])
    print(f"  ten times the audio takes {tenfold / once:.1f} times as long")
    recipe(source, destination / "languages", np.linspace(0.91, 1.09, 7), sys.argv[3:], as_dialects=True)
    data_tools(destination)
