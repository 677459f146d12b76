"""The recipe's tasks, each a list of units that parallel jobs share out.

Units never depend on the number of jobs, so neither do results. Listing them imports nothing slow.
"""

from collections.abc import Callable, Collection
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple, cast
from urllib.parse import quote

from tonelid.experiment.items import batches, recogniser_languages, shards, stream_units, test_sets
from tonelid.experiment.stamps import DONE
from tonelid.experiment.transcript_systems import broad_sets, single_systems
from tonelid.experiment.work import Work
from tonelid.files import naming_full_disk, write_lines
from tonelid.needs import F0, PHONES

Units = Callable[[Work], Collection[str]]


class StageTask(NamedTuple):
    folder: str  # of the logs, as an attribute of Work
    function: str  # module:name in this package
    units: Units
    runs_encoder: bool = False


def _once(_work: Work) -> list[str]:
    return ["all"]


def _once_if_testing(work: Work) -> list[str]:
    return _once(work) if test_sets(work) else []


def _if_needed(units: Units, needs: Collection[str] = (PHONES, F0)) -> Units:
    return lambda work: units(work) if work.needs.intersection(needs) else []


def _streams(of_phones: bool) -> Units:
    return lambda work: stream_units(
        work, [name for name, own in work.record["needs"].items() if (PHONES in own) == of_phones]
    )


TASKS = {
    "measure": StageTask("prepared", "prepare_data.measuring:measure", batches),
    "fit-frontend": StageTask("features", "extract_features:fit_frontend", _once, runs_encoder=True),
    "extract": StageTask("features", "extract_features:extract", shards, runs_encoder=True),
    "train-phones": StageTask("hmm", "train_recognisers:train_phones", _if_needed(recogniser_languages)),
    "train-broad": StageTask("hmm", "train_recognisers:train_broad", _if_needed(_once)),
    "decode": StageTask("tokens", "decode.speech_tokens:decode", _if_needed(shards)),
    "time-listening": StageTask("tokens", "cpu_times:time_listening", _if_needed(test_sets), runs_encoder=True),
    "tokenise": StageTask("tokens", "decode.transcript_tokens:tokenise", _once),
    "build-lms": StageTask("lm", "train_streams:fit_stream", _streams(of_phones=True)),
    "build-transcript-lms": StageTask("lm", "build_lms:build", single_systems),
    "train-streams": StageTask("stream_logs", "train_streams:fit_stream", _streams(of_phones=False)),
    "score": StageTask("scores", "score.speech_scores:score", test_sets),
    "score-broad": StageTask("scores", "score.broad_ngrams:score", _if_needed(_once_if_testing, [F0])),
    "score-transcripts": StageTask("scores", "score.transcript_scores:score", test_sets),
    "simulate-errors": StageTask(
        "scores", "score.transcript_scores:simulate_errors", lambda work: broad_sets(work.settings)
    ),
}
STEPS = {  # these run in the calling process
    "prepare-corpora": "prepare_data.corpora:prepare_corpora",
    "plan-batches": "prepare_data.choice:plan_batches",
    "split": "prepare_data.split:split",
    "fetch-encoder": "extract_features:fetch_encoder",
    "check-speech": "extract_features:check_speech",
    "pack": "pack_model.speech_pack:pack",
    "pack-transcripts": "pack_model.transcript_pack:pack",
    "report": "report:report",
}


def call(function: str, work: Work) -> Any:
    module, name = function.split(":")
    return getattr(import_module(f"tonelid.stages.{module}"), name)(work)


def folder_of(work: Work, name: str) -> Path:
    return cast(Path, getattr(work, TASKS[name].folder))


def needs_gpu(work: Work, name: str) -> bool:
    return TASKS[name].runs_encoder and work.settings.device == "cuda" and work.settings.encoder != "none"


def run_job(work: Work, name: str, number: int, count: int) -> None:
    """Do job `number` of `count`, skipping units that an interrupted run had finished.

    A task's function prepares what its units share, and returns the function that does one unit.
    """
    folder, units = folder_of(work, name), list(TASKS[name].units(work))[number - 1 :: count]
    marks = {unit: folder / DONE / f"{name}.{quote(unit, safe='')}" for unit in units}
    if pending := [unit for unit, mark in marks.items() if not mark.exists()]:
        do_unit = call(TASKS[name].function, work)
        for unit in pending:
            with naming_full_disk(folder):
                do_unit(unit)
            write_lines(marks[unit], [])
            print(f"{name}: finished {unit}", flush=True)
