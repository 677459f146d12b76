import subprocess
from pathlib import Path

import pytest

from tonelid.cli.data import main
from tonelid.data.annotations.labels import Label, read_ctm, write_ctm
from tonelid.data.datadir import Utterance, read_data_dir, write_data_dir

KEYS = ["a-1", "a-2", "a-3", "a-4", "b-1", "c-1"]
UTTERANCES = [Utterance(key, key, f"/{key}.wav", key[0], "eng" if key < "b" else "tha") for key in KEYS]


@pytest.fixture
def data(tmp_path):
    path = tmp_path / "my data"
    write_data_dir(path, UTTERANCES)
    write_ctm(path / "phones.ctm", {key: [Label(0, 1, "a")] for key in KEYS})
    return path


def run(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(list(map(str, arguments)))
    return stop.value.code or 0


def keys(path):
    assert run("validate", path) == 0
    found = [u.id for u in read_data_dir(path)]
    assert list(read_ctm(path / "phones.ctm")) == found
    return found


def test_validate_lists_every_fault_and_fix_names_what_it_drops(data, capsys):
    damaged = "a-2 eng\na-1 eng\na-1 eng\na-3 eng\na-3 tha\nb-1\nc-1 tha\nd-1 tha\n"
    (data / "utt2lang").write_text(damaged)
    assert run("validate", "--no_feats", data) == 1
    errors = capsys.readouterr().err
    for place in ("utt2lang:2", "utt2lang:3", "utt2lang:5", "utt2lang:6", "utt2lang:8", "wav.scp:4"):
        assert f"{place}: " in errors
    assert run("fix", data) == 0
    errors = capsys.readouterr().err
    assert all(f"dropped utterance {key}" in errors for key in ("a-3", "a-4", "b-1", "d-1"))
    assert keys(data) == ["a-1", "a-2", "c-1"]
    assert run("fix", data) == 0
    assert (data / ".backup/utt2lang").read_text() == damaged


def test_validate_checks_derived_tables_and_speaker_order(data, capsys):
    (data / "utt2spk").write_text("".join(f"{key} {'z' if key == 'b-1' else key[0]}\n" for key in KEYS))
    assert run("validate", data) == 1
    errors = capsys.readouterr().err
    assert "spk2utt:2: b disagrees" in errors and "utt2spk:6: c-1 sorts after" in errors


def test_fix_never_empties_a_directory(data):
    (data / "utt2lang").write_text("other eng\n")
    assert run("fix", data) == 1
    assert len((data / "wav.scp").read_text().splitlines()) == 6


@pytest.mark.parametrize(("jobs", "sizes"), [(1, [6]), (2, [4, 2]), (3, [4, 1, 1]), (4, [2, 1, 2, 1]), (9, [1] * 6)])
def test_split_then_combine_loses_nothing(data, tmp_path, jobs, sizes):
    assert run("split", data, jobs) == 0
    shards = sorted((data / f"split{jobs}").iterdir())
    assert [len(keys(shard)) for shard in shards] == sizes
    assert run("combine", tmp_path / "all", *shards, shards[0]) == 0
    assert all(
        (tmp_path / "all" / file.name).read_text() == file.read_text() for file in data.iterdir() if file.is_file()
    )


@pytest.mark.parametrize(
    ("options", "expected"),
    [([], "a-1 a-4"), (["--first"], "a-1 a-2"), (["--last"], "b-1 c-1"), (["--per_lang"], "a-1 a-3 b-1 c-1")],
)
def test_subset_by_count(data, tmp_path, options, expected):
    assert run("subset", *options, data, 2, tmp_path / "some") == 0
    assert keys(tmp_path / "some") == expected.split()


def test_subset_by_list(data, tmp_path, capsys):
    (tmp_path / "list").write_text("c\nnobody\n")
    assert run("subset", f"--spk-list={tmp_path}/list", data, tmp_path / "some") == 0
    assert "list:2: nobody" in capsys.readouterr().err
    assert keys(tmp_path / "some") == ["c-1"]
    assert run("subset", data, 1, data) == 1


def test_combine_refuses_a_conflict(data, tmp_path, capsys):
    write_data_dir(tmp_path / "other", [Utterance("a-1", "a-1", "/other.wav", "a", "eng")])
    assert run("combine", tmp_path / "all", data, tmp_path / "other") == 1
    assert "a-1 differs" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["validate_data_dir", "fix_data_dir", "split_data", "subset_data_dir", "combine_data"])
def test_scripts_give_help_from_any_directory(tmp_path, name):
    script = Path(__file__).parents[1] / f"utils/{name}.sh"
    assert f"e.g.: utils/{name}.sh" in subprocess.check_output([script, "--help"], cwd=tmp_path, text=True)


@pytest.mark.parametrize("name", ["split2/1/notes", "some/text", "some/utt2lang", "all/feats.scp"])
def test_tools_replace_their_own_files_and_no_others(data, name, capsys):
    commands = {
        "split2": ("split", data, 2),
        "some": ("subset", data, 2, data / "some"),
        "all": ("combine", data / "all", data),
    }
    command = commands[name.partition("/")[0]]
    assert run(*command) == run(*command) == 0
    (data / name).write_text("mine")
    assert run(*command) == 1
    assert f"{name} was not made" in capsys.readouterr().err
    assert (data / name).read_text() == "mine"
