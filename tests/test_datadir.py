from dataclasses import replace

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from tonelid.data.annotations.labels import Label, read_ctm, write_ctm
from tonelid.data.datadir import TABLE_NAMES, Utterance, make_id, read_data_dir, write_data_dir
from tonelid.errors import TonelidError

UTTERANCES = [
    Utterance("a-1", "r1", "/x y/语.wav", "a", "eng", 0.0, 1.5, None, "hello there", 1.5),
    Utterance("a-2", "r1", "/x y/语.wav", "a", "eng", 1.5000625, None, 1, None, 2.0),
    Utterance("b-1", "r2", "sox  b.sph -t wav - |", "b", "spanish.caribbean", 10.0, 20.0, 0, "¿qué?", 10.0),
]
seeded = settings(max_examples=60, deadline=None, database=None)


def test_written_tables_are_kaldi_s_and_read_back(tmp_path):
    write_data_dir(tmp_path, reversed(UTTERANCES))
    assert (tmp_path / "segments").read_text() == "a-1 r1 0 1.5\na-2 r1 1.5000625 -1 1\nb-1 r2 10 20 0\n"
    assert (tmp_path / "spk2utt").read_text() == "a a-1 a-2\nb b-1\n"
    assert (tmp_path / "lang2utt").read_text() == "eng a-1 a-2\nspanish.caribbean b-1\n"
    assert read_data_dir(tmp_path) == UTTERANCES


def test_rewriting_removes_stale_tables(tmp_path):
    write_data_dir(tmp_path, UTTERANCES)
    transcript = [Utterance("u", "u", None, "s")]
    write_data_dir(tmp_path, transcript)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["spk2utt", "utt2spk"]
    assert read_data_dir(tmp_path) == transcript


def test_speaker_defaults_to_the_id(tmp_path):
    (tmp_path / "wav.scp").write_text("u a.wav")
    assert read_data_dir(tmp_path) == [Utterance("u", "u", "a.wav", "u")]


@pytest.mark.parametrize(
    ("name", "row", "message"),
    [
        ("utt2spk", "c-1 c", "utt2spk:4: c-1 is not in segments"),
        ("utt2spk", "a-1 b", "utt2spk:4: a-1 conflicts with line 1"),
        ("utt2lang", "a-1 old english", "utt2lang:4: a-1: expected one word"),
        ("wav.scp", "r3", "wav.scp:3: r3: expected a path"),
        ("segments", "c-1 r1 2 1", "segments:4: c-1: the end"),
        ("segments", "c-1 r1 0 nan", "segments:4: c-1: expected seconds"),
        ("segments", "c-1 r1 0 1 A", "segments:4: c-1: expected a channel"),
        ("segments", "c-1 r1 0 1", "segments:4: c-1 is not in utt2spk"),
    ],
)
def test_faults_name_file_and_line(tmp_path, name, row, message):
    write_data_dir(tmp_path, UTTERANCES)
    with (tmp_path / name).open("a") as file:
        file.write(row)
    with pytest.raises(TonelidError, match=message):
        read_data_dir(tmp_path)


@pytest.mark.parametrize(
    "change", [{"id": "a-1"}, {"id": "c 1"}, {"source": "a\nb"}, {"recording": "r1"}, {"language": None}]
)
def test_what_would_not_read_back_is_not_written(tmp_path, change):
    with pytest.raises(TonelidError):
        write_data_dir(tmp_path, [UTTERANCES[0], replace(UTTERANCES[2], **change)])
    assert not list(tmp_path.iterdir())


@seed(1)
@seeded
@given(
    st.randoms(), st.sampled_from(["\n", "\r\n", " \n\n"]), st.sampled_from(["", "\ufeff"]), st.text(" \t", min_size=1)
)
def test_untidy_tables_read_as_clean_ones(tmp_path_factory, random, newline, mark, gap):
    path = tmp_path_factory.mktemp("untidy")
    write_data_dir(path, UTTERANCES)
    for table in path.iterdir():
        rows = [gap + row.replace(" ", gap, 1) for row in table.read_text("utf-8").splitlines()]
        rows.append(random.choice(rows))
        random.shuffle(rows)
        table.write_bytes((mark + newline.join(rows)).encode())
    assert read_data_dir(path) == UTTERANCES


@seed(2)
@seeded
@given(st.sampled_from(TABLE_NAMES), st.binary() | st.text("abr12-.e| \n").map(str.encode))
def test_any_bytes_are_read_or_refused_by_name(tmp_path_factory, name, content):
    path = tmp_path_factory.mktemp("noise")
    write_data_dir(path, UTTERANCES)
    (path / name).write_bytes(content)
    try:
        assert [u.id for u in read_data_dir(path)] == [u.id for u in UTTERANCES]
    except TonelidError as error:
        assert str(error).startswith(str(path))


@seed(3)
@seeded
@given(st.sets(st.tuples(st.text("13a _-./+|\nहि", max_size=3), st.text(max_size=3)), min_size=2))
def test_ids_are_safe_distinct_and_sort_by_speaker(pairs):
    rows = sorted((make_id(speaker, clip).encode(), make_id(speaker).encode()) for speaker, clip in pairs)
    assert len(dict(rows)) == len(pairs)
    assert rows == sorted(rows, key=lambda row: row[1])
    assert all(key.decode().split() == [key.decode()] and b"/" not in key for key, _ in rows)


def test_plain_parts_are_kept():
    assert make_id("spk_1", "हिन्दी", "0002") == "spk_1-हिन्दी-0002"


def test_ctm_is_sorted_and_round_trips(tmp_path):
    path = tmp_path / "phones.ctm"
    path.write_bytes("\ufeff;; note\r\nr A 0.1 0.2 tʃ 0.9\r\n\r\nr A 0 0.1 sil\r\n".encode())
    labels = {"r": [Label(0, 0.1, "sil"), Label(0.1, 0.3, "tʃ")]}
    assert read_ctm(path) == labels
    write_ctm(path, labels)
    assert read_ctm(path) == labels


@pytest.mark.parametrize("row", ["r 1 0,5 1 a", "r 1 0 -1 a", "r 1 0 1", "r 2 1 1 a"])
def test_ctm_faults_name_the_line(tmp_path, row):
    (tmp_path / "phones.ctm").write_text(f"r 1 0 1 a\n{row}\n")
    with pytest.raises(TonelidError, match=r"phones\.ctm:2"):
        read_ctm(tmp_path / "phones.ctm")
