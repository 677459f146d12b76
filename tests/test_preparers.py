import runpy
from pathlib import Path

import pytest

from recipe_helpers import settings
from tonelid.data.datadir import Contents, read_data_dir
from tonelid.data.validation import find_faults
from tonelid.errors import TonelidError

HEADER = "sentence\tpath\tclient_id\tage\n"


def prepare(corpus, tmp_path, files, targets=(), name="all"):
    for relative, content in files.items():
        path = tmp_path / "my corpus" / relative
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content, encoding="utf-8")
    script = runpy.run_path(str(Path(__file__).parents[1] / f"local/prepare_{corpus}.py"))
    script["prepare"](tmp_path / "my corpus", tmp_path / "out", settings(targets=" ".join(targets)))
    out = tmp_path / "out" / name
    assert find_faults(out, Contents(out)) == []
    return read_data_dir(out)


def test_commonvoice(tmp_path):
    client = "ab" * 64
    files = {
        "zh-HK/validated.tsv": f'\ufeff{HEADER}"Bare quote\t1.mp3\t{client}\t\r\n\r\n"A ""b"""\t2\t{client}\t\r\n',
        "sv-SE/validated.tsv": f"{HEADER}Hej\t1.mp3\t{client}\t\n",
        "de/validated.tsv": "never read",
    }
    utterances = prepare("commonvoice", tmp_path, files, targets=("yue", "swe"))
    assert [(u.language, u.text) for u in utterances] == [("swe", "Hej"), ("yue", '"Bare quote'), ("yue", 'A "b"')]
    assert {u.speaker for u in utterances} == {client[:16]}
    assert utterances[2].source == str(tmp_path / "my corpus/zh-HK/clips/2.mp3")


@pytest.mark.parametrize("row", ["Hi\t1.mp3; true |\tc\t", "Hi\t1.mp3", "Hi\t\tc\t"])
def test_commonvoice_names_bad_rows(tmp_path, row):
    with pytest.raises(TonelidError, match=r"validated\.tsv:2"):
        prepare("commonvoice", tmp_path, {"en/validated.tsv": HEADER + row})


def test_folder(tmp_path, capsys):
    clips = ["en/1/a b.wav", "en/1/a_b.wav", "en/1/a_b.MP3", "en/13/day/x.wav", "ไทย ใต้/1/a b.wav", "en/$(x).wav"]
    others = ["en/._a.wav", "en/.cache/a.wav", "en/notes.pdf", "en/a.wav |", "en/new\nline.wav", "loose.wav"]
    utterances = prepare("folder", tmp_path, dict.fromkeys(clips + others, "") | {"en/1/a b.txt": "\ufeffone\r\ntwo"})
    found = {str(Path(u.source).relative_to(tmp_path / "my corpus")): u for u in utterances}
    assert sorted(found) == sorted(clips)
    assert [found[clip].speaker for clip in clips] == ["1", "1", "1", "13", "1", found[clips[5]].id]
    assert {u.language for u in utterances} == {"en", "ไทย_ใต้"}
    assert [found[clip].text for clip in clips[:2]] == ["one two", None]
    errors = capsys.readouterr().err
    assert "may leak" in errors and "line.wav" in errors and "loose.wav" in errors


def test_folder_survives_a_link_loop(tmp_path):
    (tmp_path / "my corpus/en").mkdir(parents=True)
    (tmp_path / "my corpus/en/up").symlink_to("..")
    assert len(prepare("folder", tmp_path, {"en/a.wav": "", "fr/a.wav": ""})) == 2


def test_kaldi_finds_relative_paths(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "here.wav").touch()
    tables = {
        "wav.scp": "a here.wav\nb audio/b.wav\nc cat c.wav |\n",
        "utt2lang": "a en\nb en\nc fr\n",
        "phones.ctm": "a 1 0 1 a\n",
    }
    files = {f"{part}/{name}": content for part in ("train", "test") for name, content in tables.items()}
    utterances = prepare("kaldi", tmp_path, files | {"audio/b.wav": "", "here.wav": ""}, name="test")
    assert [u.source for u in utterances] == [
        f"{tmp_path}/here.wav",
        f"{tmp_path}/my corpus/audio/b.wav",
        "cat c.wav |",
    ]
    assert sorted(path.name for path in (tmp_path / "out").iterdir() if path.is_dir()) == ["test", "train"]
    assert (tmp_path / "out/train/phones.ctm").read_text() == tables["phones.ctm"]


def test_kaldi_needs_languages(tmp_path):
    with pytest.raises(TonelidError, match="utt2lang: missing"):
        prepare("kaldi", tmp_path, {"wav.scp": "a a.wav\n"})
