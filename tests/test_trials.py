from tonelid.data.datadir import Utterance
from tonelid.data.trials import cut_from, read_pieces, tile, write_pieces


def clips(**speakers):
    return [
        Utterance(f"{speaker}-{index}", f"{speaker}-{index}", "x.wav", speaker, duration=seconds)
        for speaker, durations in speakers.items()
        for index, seconds in enumerate(durations)
    ]


def moments(trial):
    return {(name, moment) for name, start, end in trial for moment in range(start, end)}


def test_trials_are_exact_nested_and_disjoint():
    tiled = tile(clips(a=[20, 14.5], b=[7.25, 9], c=[12, 4.1], d=[8]), [3, 10, 30])  # 74.85 s
    assert {seconds: len(trials) for seconds, trials in tiled.items()} == {30: 2, 10: 7, 3: 22}
    for seconds, trials in tiled.items():
        assert {len(moments(trial)) for trial in trials} == {1000 * seconds}
        assert len(set().union(*map(moments, trials))) == 1000 * seconds * len(trials)
    assert all(moments(tiled[10][index]) <= moments(tiled[30][index // 3]) for index in range(6))
    assert all(moments(tiled[3][index]) <= moments(tiled[10][index // 3]) for index in range(21))


def test_one_speaker_where_possible():
    [own, joined] = tile(clips(a=[5], b=[6, 6], c=[4]), [10])[10]
    assert {piece.utterance[0] for piece in own} == {"b"}
    assert len({piece.utterance[0] for piece in joined}) > 1


def test_pieces_survive_their_file(tmp_path):
    trials = {"t": tile(clips(a=[1.001, 2.5]), [3])[3][0]}
    write_pieces(tmp_path, trials, "test")
    assert read_pieces(tmp_path) == trials
    assert cut_from(tmp_path) == "test"
