"""The names of a transcript experiment's systems."""

from tonelid.experiment.work import Work
from tonelid.settings import FULL, Settings


def broad_sets(settings: Settings) -> list[str]:
    return [name for name in settings.class_sets if name != FULL]


def ngram_systems(settings: Settings, class_sets: list[str]) -> list[str]:
    return [f"{name}-{order}" for name in class_sets for order in sorted({*settings.orders, settings.order})]


def fused_streams(settings: Settings) -> dict[str, list[str]]:
    articulatory = [f"{feature}-{settings.order}" for feature in settings.articulatory]
    systems = {
        "fused": ngram_systems(settings, list(settings.class_sets)) + articulatory,
        "fused-broad": ngram_systems(settings, broad_sets(settings)),
        "fused-articulatory": articulatory,
    }
    return {name: streams for name, streams in systems.items() if streams}


def single_systems(work: Work) -> list[str]:
    return [*fused_streams(work.settings)["fused"], *(f"{name}-hmm" for name in broad_sets(work.settings))]
