"""Stage 6 of a transcript run: fit the fusions, and pack the model."""

import shutil
from dataclasses import asdict

import numpy as np

from tonelid.arrays import load_arrays
from tonelid.experiment.items import read_task
from tonelid.experiment.transcript_systems import broad_sets, fused_streams, single_systems
from tonelid.experiment.work import Work
from tonelid.files import read_json
from tonelid.model.storage import replacing_model, write_manifest
from tonelid.model.transcript_model import KATZ
from tonelid.phonetics.transcript_files import make_reading
from tonelid.stages.decode.transcript_tokens import held_out_phones, load_tokenisers
from tonelid.stages.pack_model.fuse import HeldOutStreams
from tonelid.stages.train_streams import held_out_path


def pack(work: Work) -> None:
    settings, task, (_, items) = work.settings, read_task(work), held_out_phones(work)
    systems, tokenisers = fused_streams(settings), load_tokenisers(work)
    scores = {stream: load_arrays(held_out_path(work.lm, stream))[KATZ] for stream in systems["fused"]}
    used = read_json(work.phone_inventory)["used"]
    notes = [
        f"{name} has {len(used[name])} classes here: no phone of the corpus is {' or '.join(absent)}."
        for name in broad_sets(settings)
        if (absent := np.delete(tokenisers[name].vocabulary, used[name]).tolist())
    ]
    description = HeldOutStreams(task, items, scores).describe_model(systems, single_systems(work), settings) | {
        "reading": asdict(make_reading(settings.alphabet, settings.tiers, settings.phones_per_second)),
        "max_pause": settings.max_pause,
        "tokenisers": [tokeniser.describe() for tokeniser in tokenisers.values()],
        "notes": notes,
    }
    with replacing_model(work.model) as folder:
        shutil.copytree(work.arpa_models, folder / "lm")
        write_manifest(folder, description)
