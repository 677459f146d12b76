"""The ready model refitted without some of its speech, from the features that its recipe cached."""

import common  # isort: skip  # noqa: F401
from tonelid.data.datadir import read_data_dir
from tonelid.experiment.feature_cache import load_features, save_features
from tonelid.experiment.items import items_of, shard_items, shards
from tonelid.experiment.work import Work
from tonelid.files import read_json, write_json, write_lines
from tonelid.stages.pack_model.speech_pack import pack
from tonelid.stages.train_streams import fit_stream


def refitted(work, name, keeps):
    """A model of the items that `keeps` accepts, made once in a folder beside the work directory."""
    smaller = Work(
        work.root.with_name(f"{work.root.name}-{name}{'' if work.settings.large_encoder == 'none' else '-large'}")
    )
    if smaller.model.exists():
        return smaller.model
    languages = set()
    for shard in shards(work):
        pairs = zip(shard_items(work, shard), load_features(work, shard, vectors=True), strict=True)
        if kept := [(item, features) for item, features in pairs if keeps(item)]:
            write_lines(smaller.shards / shard, (" ".join(map(str, item)) for item, _ in kept))
            save_features(smaller, shard, [features for _, features in kept])
            languages |= {item.language for item, _ in kept if item.corpus not in work.settings.shared_corpora}
    task = read_json(work.task_file)
    write_json(smaller.task_file, task | {"targets": sorted(languages)})
    write_json(smaller.settings_file, work.record)
    smaller.data_dir("train").symlink_to(work.train)
    for kept in (work.large_logits, work.features / "scout", work.features / "frontend.json"):
        (smaller.features / kept.name).symlink_to(kept)
    for stream in work.settings.streams:
        fit_stream(smaller)(stream)
    pack(smaller)
    return smaller.model


def without_videos(work, half):
    """For that half of VoxLingua107's videos and of the learners: a model that has not met them, and their clips."""

    def tested(item):
        return item.corpus in ("voxlingua107", "learners") and item.fold % 2 == half

    sources = {one.id: one.source for one in read_data_dir(work.train)}
    clips = [(item, sources[item.id]) for item in items_of(work) if tested(item) and not item.length]
    return refitted(work, f"half{half}", lambda item: not tested(item)), clips
