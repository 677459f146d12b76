import dataclasses

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tonelid.conf import first_stages, read_conf, read_confs
from tonelid.errors import TonelidError
from tonelid.recipe_files import default_conf
from tonelid.settings import Settings


def test_every_setting_has_one_default_and_a_stage():
    names = {field.name for field in dataclasses.fields(Settings)} - {"corpus_dirs"}  # one for each preparer
    assert read_conf(default_conf()).keys() == names
    assert names - first_stages().keys() <= {"nj", "cmd", "device"}


@pytest.mark.parametrize("path", sorted(default_conf().parent.glob("*.conf")), ids=lambda path: path.name)
def test_shipped_confs_read(path):
    assert read_conf(path)


def test_a_conf_as_people_type_it(tmp_path):
    path = tmp_path / "my.conf"
    path.write_bytes(
        "\ufeff#\r\n\r\n order = 2 # y\r\nnon-targets='a b'\r\ncorpus_dir=/a b/#1/$(x)\r\nunseen= # none\r\n".encode()
    )
    assert read_conf(path) == {"order": "2", "non_targets": "a b", "corpus_dir": "/a b/#1/$(x)", "unseen": ""}


@pytest.mark.parametrize("line", ["order 2", "order=two", "ordre=2", 'targets="a b', "targets='a b", "targets=“a b”"])
def test_a_bad_line_is_named(tmp_path, line):
    (tmp_path / "my.conf").write_text(f"\n{line}\n")
    with pytest.raises(TonelidError, match=r"my\.conf:2: "):
        read_conf(tmp_path / "my.conf")


def test_precedence(tmp_path):
    (tmp_path / "my.conf").write_text("corpus=commonvoice\nrecognisers=eng\n")
    texts = read_confs(tmp_path / "my.conf", {})
    assert (texts["recognisers"], texts["non_targets"], texts["order"]) == ("eng", "ara ind rus swe", "3")
    assert read_confs(tmp_path / "my.conf", {"targets": "rus pol"})["non_targets"] == ""


@settings(derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text(st.characters(codec="utf-8", exclude_characters='"\r\n')), st.binary())
def test_any_quoted_text_is_kept_and_any_bytes_are_read_or_named(tmp_path, text, junk):
    path = tmp_path / "my.conf"
    path.write_text(f'corpus_dir="{text}"  # where\n')
    assert read_conf(path) == {"corpus_dir": text.strip()}
    path.write_bytes(b"order=" + junk)
    try:
        assert 1 <= int(read_conf(path)["order"]) <= 5
    except TonelidError as error:
        assert "my.conf:" in str(error)
