import random
from collections import Counter

from tonelid.data.datadir import Utterance
from tonelid.data.folds import assign_folds, languages_sharing_speakers


def speech(language, speakers, clips=3):
    rng = random.Random(language)
    return [
        Utterance(f"{speaker}-{language}-{clip}", f"{speaker}-{clip // 2}", "", speaker, language, duration=seconds)
        for speaker in speakers
        for seconds in [rng.uniform(1, 20)]
        for clip in range(clips)
    ]


BILINGUAL = speech("eng", [f"s{n}" for n in range(24)]) + speech("fra", [f"s{n}" for n in range(18, 40)])


def test_speakers_stay_whole_and_durations_balance():
    folds = assign_folds(BILINGUAL, 4)
    assert len({(u.speaker, folds[u.id]) for u in BILINGUAL}) == 40
    assert languages_sharing_speakers(BILINGUAL, folds) == []
    for language in ("eng", "fra"):
        seconds = Counter()
        for u in BILINGUAL:
            seconds[folds[u.id]] += u.duration * (u.language == language)
        assert max(seconds.values()) < 1.1 * min(seconds[fold] for fold in range(4))


def test_order_and_other_languages_do_not_matter():
    more = BILINGUAL + speech("deu", "abcde")
    random.Random(0).shuffle(more)
    assert assign_folds(BILINGUAL, 4).items() <= assign_folds(more, 4).items()


def test_few_speakers_fill_the_first_folds():
    for language in ("eng", "fra", "deu", "tha"):
        assert set(assign_folds(speech(language, "ab"), 4).values()) == {0, 1}


def test_a_lone_speaker_is_split_by_recording_or_else_by_utterance():
    recordings, one_recording = speech("tha", "a", clips=8), speech("vie", "b", clips=2)
    folds = assign_folds(recordings + one_recording, 4)
    assert sorted(fold for _, fold in {(u.recording, folds[u.id]) for u in recordings}) == [0, 1, 2, 3]
    assert languages_sharing_speakers(recordings + one_recording, folds) == ["tha", "vie"]
