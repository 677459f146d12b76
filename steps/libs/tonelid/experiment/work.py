"""Where things are in a work directory. No other module joins these names."""

import os
import re
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from tonelid.errors import TonelidError
from tonelid.experiment.report_files import report_files
from tonelid.files import read_json
from tonelid.settings import Settings, parse_settings
from tonelid.streams import STREAMS

MODELS, HELD_OUT = "models", "held_out"  # in a stream's folder


class Work:
    def __init__(self, root: Path, exp: Path | None = None, model: Path | None = None) -> None:
        """`tonelid evaluate` has no exp/, and a model from elsewhere."""
        self.root, self.data, self.exp = root, root / "data", exp or root / "exp"

        self.prepared = self.data / "local"  # the corpus as its preparer wrote it, before checking and splitting
        self.batches, self.measured = self.prepared / "batches", self.prepared / "measured"
        self.early_folds = self.prepared / "utt2fold"  # of a large corpus, which is split before it is opened
        self.shards, self.task_file = self.data / "shards", self.data / "task.json"
        self.skipped, self.damaged = self.data / "skipped", self.data / "damaged"
        self.train, self.test = self.data / "train", self.data / "test"

        self.settings_file, self.stamps = self.exp / "settings.json", self.exp / "stamps"
        self.jobs_lock, self.run_file = self.exp / ".jobs.lock", self.exp / ".run"
        self.features, self.hmm, self.tokens = self.exp / "features", self.exp / "hmm", self.exp / "tokens"
        self.no_speech, self.alignments = self.features / "no_speech", self.hmm / "alignments"
        self.large_logits = self.features / "large"
        self.phone_inventory, self.tokenisers = self.tokens / "phones.json", self.tokens / "tokenisers.json"
        self.lm, self.stream_logs = self.exp / "lm", self.exp / "embedding"
        self.arpa_models, self.contrasts = self.lm / MODELS / "lm", self.lm / "contrasts"
        self.model = model or self.exp / "model"
        self.final_model, self.suspects = self.exp / "final-model", self.exp / "suspect_labels.tsv"
        self.final_models = [self.final_model, self.exp / "final-model.previous"]
        self.scores = self.exp / "scores"
        self.perplexities, self.error_scores = self.scores / "per_token.npz", self.scores / "errors"
        self.example, self.alphabet = self.exp / "example.ctm", self.exp / "alphabet.tsv"

    def __reduce__(self) -> tuple[Any, ...]:
        return _shared_work, (self.root, self.exp, self.model)

    def outputs(self, stage: int) -> list[Path]:
        """What is there of the stage's own files and folders."""
        sets = filter(is_set, self.data.glob("*"))
        paths = [
            [self.prepared, self.shards, self.skipped, self.damaged, self.task_file, *sets],
            [self.features],
            [self.hmm],
            [self.tokens],
            [self.lm],
            [path for path in map(self.stream, STREAMS) if path != self.lm],
            [self.model],
            [self.scores],
            [*report_files(self.exp), self.example, self.suspects, *self.final_models],
        ][stage]
        return sorted(filter(os.path.lexists, paths))

    def data_dir(self, name: str) -> Path:
        return self.data / name

    def corpus(self, name: str) -> Path:
        """Where one of several corpora is prepared."""
        return self.prepared / "corpora" / name

    def stream(self, name: str) -> Path:
        return self.lm if name == "phonotactic" else self.exp / name

    def answers(self, system: str, test_set: str, suffix: str = "") -> Path:
        return self.scores / system / f"{test_set}{suffix}"

    def cpu_times(self, folder: Path, test_set: str) -> Path:
        """Among the logs, since they differ from run to run."""
        return folder / "log" / f"cpu.{test_set}.json"

    @cached_property
    def record(self) -> dict[str, Any]:
        if not self.settings_file.is_file():
            raise TonelidError(f"{self.root} holds no experiment; start one with ./run.sh")
        return dict(read_json(self.settings_file))

    @cached_property
    def settings(self) -> Settings:
        return parse_settings(self.record["settings"], str(self.settings_file))

    @property
    def needs(self) -> set[str]:
        """What the streams need between them."""
        return {need for own in self.record["needs"].values() for need in own}


@cache
def _shared_work(*paths: Path) -> Work:
    """A worker process gets the same object each time, so what it has loaded for it is kept."""
    return Work(*paths)


def set_name(split: str, seconds: int) -> str:
    return f"{split}_{seconds}s"


def is_set(path: Path) -> bool:
    """Whether stage 0 may write this; not a user's own, such as train_100utts."""
    return bool(re.fullmatch(r"(train|dev|test)(_[0-9]+s)?", path.name))
