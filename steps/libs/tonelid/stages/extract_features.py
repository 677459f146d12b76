"""Stage 1: the features of every utterance, chunk and trial. A trial's are from its own audio alone."""

import zlib
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache, partial

import numpy as np

from tonelid.arrays import Floats
from tonelid.audio.recording import read_audio
from tonelid.audio.telephone import through_telephone
from tonelid.backend.held_out import Item
from tonelid.corpus.parts import read_backgrounds
from tonelid.data.selection import spread
from tonelid.data.trials import read_pieces
from tonelid.data.utterance_audio import audio_source
from tonelid.errors import TonelidError, note
from tonelid.experiment.feature_cache import load_split, save_features
from tonelid.experiment.items import items_of, shard_items, shards
from tonelid.experiment.work import Work
from tonelid.features.encoder import Encoder
from tonelid.features.extracted import NO_FEATURES, Features
from tonelid.features.frontend import Frontend
from tonelid.features.mfcc import MfccEncoder
from tonelid.features.passages import Speech, spoken_passages
from tonelid.features.spectrum import FRAME_RATE
from tonelid.features.whisper.checkpoint import Checkpoint, find_checkpoint
from tonelid.features.whisper.whisper_encoder import WhisperEncoder
from tonelid.files import write_lines
from tonelid.settings import Settings
from tonelid.stages.chunks import WINDOW_SECONDS, from_nested, from_utterances, spared
from tonelid.streams import stream_class
from tonelid.streams.extractor import SCOUT_FOLDER, Extractor
from tonelid.streams.scout import scout_encoder

_OPENING_SECONDS = 6
_MOST_BACKGROUNDS = 250
_TELEPHONE_BANDS = (None, (300.0, 3400.0))


def fetch_encoder(work: Work) -> None:
    """Download and convert here rather than in a job, where nobody would see the progress or have a network."""
    for checkpoint in filter(None, (_checkpoint(work.settings), _scout_checkpoint(work.settings))):
        checkpoint.graphs(work.settings.device)


def _scout_checkpoint(settings: Settings) -> Checkpoint | None:
    return find_checkpoint(name, 0, decoder=True) if (name := scout_encoder(settings)) else None


def _checkpoint(settings: Settings) -> Checkpoint | None:
    decoder = any(stream_class(name).hears_decoder(settings) for name in settings.streams)
    if decoder and settings.encoder == "none":
        raise TonelidError("setting streams: the decoder is Whisper's, so needs an encoder other than none")
    return None if settings.encoder == "none" else find_checkpoint(settings.encoder, settings.encoder_layer, decoder)


def fit_frontend(work: Work) -> Callable[[str], None]:
    settings = work.settings
    encoder: Encoder = MfccEncoder(settings.mfcc_high_hz)
    if checkpoint := _checkpoint(settings):
        encoder = WhisperEncoder(checkpoint, settings.device, settings.encoder_dimensions)
    encoder = encoder.fitted(partial(_sample_spectra, work), frames=bool(work.needs))
    frontend = Frontend(encoder, settings.mfcc_high_hz, settings.f0_min_hz, settings.f0_max_hz)

    def save(_: str) -> None:
        frontend.save(work.features)
        if scout := _scout_checkpoint(settings):
            replace(frontend, encoder=WhisperEncoder(scout)).save(work.features / SCOUT_FOLDER)

    return save


def extract(work: Work) -> Callable[[str], None]:
    extractor, source = Extractor(work.features, work.hmm, work.settings.device), audio_source(work.data)
    backgrounds = cache(
        lambda: [read_audio(path) for path in spread(read_backgrounds(work.prepared), _MOST_BACKGROUNDS)]
    )
    tested, pieces = set(shards(work, "test")), cache(lambda name: read_pieces(work.data_dir(name)))

    def passages_of(item: Item) -> Iterable[Speech]:
        audio = source(item.set, item.id)
        if item.trains and not item.length:
            return extractor.frontend.passages([audio])
        chance = np.random.default_rng(zlib.crc32(item.id.encode()))
        if item.trains and chance.random() < work.settings.telephone_share:
            audio = through_telephone(audio, _TELEPHONE_BANDS[chance.integers(len(_TELEPHONE_BANDS))])
        if item.trains and chance.random() < work.settings.degraded_share:
            from tonelid.audio.augment import degrade_mildly  # slow to import

            audio = degrade_mildly(audio, chance, backgrounds())
        return extractor.frontend.sampled_passages(audio)

    def encode(item: Item, is_trial: bool) -> Features:
        if not is_trial:
            return extractor.for_fitting(passages_of(item), work.needs)
        passages = list(passages_of(item))
        return replace(extractor.frontend.extract(passages, work.needs), scout=extractor.scouted(passages))

    def extract_shard(shard: str) -> None:
        items, is_trial, unheard = shard_items(work, shard), shard in tested, _spared(work, shard)
        heard = {item: encode(item, is_trial) for item in items if item not in unheard}
        utterances = {item.id: features for item, features in heard.items() if not item.length}
        nested = {
            own[0][:2]: (own, features)
            for item, features in heard.items()
            if item.length == WINDOW_SECONDS and (own := pieces(item.set)[item.id])
        }
        for item in (item for item in items if item in unheard and item.length >= WINDOW_SECONDS):
            own = pieces(item.set)[item.id]
            assembled = from_utterances(own, utterances) if item.trains else from_nested(own, nested)
            heard[item] = assembled or encode(item, is_trial)
        save_features(work, shard, [heard.get(item, NO_FEATURES) for item in items])

    return extract_shard


def _spared(work: Work, shard: str) -> set[Item]:
    return set() if work.settings.encoder == "none" else spared(shard_items(work, shard), work.settings.degraded_share)


def _sample_spectra(work: Work, seconds: float) -> list[Floats]:
    """The openings of training utterances drawn at random, up to that much speech."""
    source = audio_source(work.data)
    items = [item for item in items_of(work, "train") if not item.length]
    sample = []
    for index in np.random.default_rng(0).permutation(len(items)):
        if speech := next(spoken_passages([source("train", items[index].id)]), None):
            sample.append(speech.power[: _OPENING_SECONDS * FRAME_RATE].copy())
        if sum(map(len, sample)) >= seconds * FRAME_RATE:
            break
    if not sample:
        raise TonelidError(f"{work.train}: no speech in any utterance")
    return sample


def check_speech(work: Work) -> None:
    """List the items with no speech, and stop if a language is left with too few to train on."""
    without, unheard = [], {item for shard in shards(work) for item in _spared(work, shard) if item.trains}
    spoken: Counter[str] = Counter()
    for item, features in load_split(work):
        if not features.seconds and item not in unheard:
            without.append(f"{item.set} {item.id}")
        if item.trains and not item.length:
            spoken[item.language] += features.seconds > 0
    write_lines(work.no_speech, without)
    if without:
        note(f"no speech in {len(without)} utterances or trials, listed in {work.no_speech}")
    if few := [language for language, count in spoken.items() if count < 2]:
        raise TonelidError(f"the language {few[0]} has speech in fewer than two training clips; see {work.no_speech}")
