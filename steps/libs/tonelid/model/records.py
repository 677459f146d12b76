"""Plain data: the lines that `--format jsonl` prints."""

from collections.abc import Mapping
from typing import Any

from tonelid.model.decision import Decision
from tonelid.model.packed import PackedModel

Record = dict[str, Any]


def record_of(model: PackedModel[Any], decision: Decision) -> Record:
    """Fields that do not apply are left out."""
    record: Record = {"language": decision.language} | model.names.get(decision.language, {})
    if decision.likeliest:
        record |= {"likeliest": decision.likeliest, "likeliest_name": model.name_of(decision.likeliest)}
    record |= (
        {"shares": {label: round(share, 3) for label, share in decision.shares.items()}} if decision.shares else {}
    )
    times = {"duration": decision.duration, "speech_seconds": decision.speech_seconds}
    record |= {name: round(seconds, 3) for name, seconds in times.items() if seconds is not None}
    record |= {"warning": decision.warning} if decision.warning else {}
    return record | ({"probabilities": decision.probabilities} if decision.probabilities else {})


def language_records(manifest: Mapping[str, Any]) -> list[Record]:
    return [
        {"language": label, **manifest["names"][label], "role": role} | manifest.get("training", {}).get(label, {})
        for role, labels in (("target", manifest["targets"]), ("non-target", manifest["non_targets"]))
        for label in sorted(labels)
    ]
