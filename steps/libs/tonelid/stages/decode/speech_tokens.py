"""Stage 3: every recogniser decodes every item."""

from collections.abc import Callable

from tonelid.experiment.feature_cache import load_features, save_tokens
from tonelid.experiment.work import Work
from tonelid.streams.extractor import Extractor


def decode(work: Work) -> Callable[[str], None]:
    extractor = Extractor(work.features, work.hmm)

    def decode_shard(shard: str) -> None:
        features = load_features(work, shard, frames=True)
        save_tokens(work, shard, [extractor.decode(one, work.needs) for one in features])

    return decode_shard
