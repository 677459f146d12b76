"""The wheel and `tonelid init`, outside the checkout, and the extras."""

import os
import shutil
import sys
import sysconfig
import tarfile
import zipfile

import pytest

from recipe_helpers import ONE_JOB, ROOT, TINY_DEMO, call, results, tonelid
from tonelid.extras import MODULES
from tonelid.model.storage import read_manifest, write_manifest


def wheel(tmp_path):
    call(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, ROOT)
    return next(tmp_path.glob("*.whl"))


def git_url(tmp_path):
    if not (ROOT / ".git").exists():
        pytest.skip("not a git checkout")
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_installed_package_lays_out_a_recipe_that_runs(tmp_path, source):
    call(sys.executable, "-m", "venv", "--without-pip", tmp_path / "env")
    python = tmp_path / "env" / "bin" / "python"
    # The dependencies are borrowed; the checkout is not, as its own .pth file is not read from there.
    (next(tmp_path.glob("env/lib/*/site-packages")) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    call(python, "-m", "pip", "install", "--no-deps", "--no-build-isolation", "--ignore-installed", source(tmp_path))
    recipe = tmp_path / "my recipe"
    call(python.with_name("tonelid"), "init", recipe)
    assert {path.name for path in recipe.glob("steps/*.sh")} == {path.name for path in ROOT.glob("steps/*.sh")}
    last = 8 if source is wheel else 0  # once through is enough
    call("./run.sh", *TINY_DEMO, *ONE_JOB, "--stop-stage", last, cwd=recipe)
    assert last == 0 or results(recipe)["ubpm-wb", "test", "closed_accuracy"][0] > 0.5
    assert not (recipe / ".venv").exists()
    assert "exists already" in call(python.with_name("tonelid"), "init", recipe, ok=False).stderr


def test_an_unsupported_python_gets_a_remedy(tmp_path):
    (tmp_path / "utils").mkdir()
    script = tmp_path / "utils" / "make_environment.sh"
    script.symlink_to(ROOT / "utils" / "make_environment.sh")
    [message] = call("env", "PYTHON=false", script, ok=False).stderr.splitlines()
    assert "Python 3.11 to 3.14" in message


def test_the_wheel_holds_the_packages_data(tmp_path):
    package = ROOT / "steps" / "libs" / "tonelid"
    files = [path for path in package.rglob("*") if path.is_file() and "__pycache__" not in path.parts]
    with zipfile.ZipFile(wheel(tmp_path)) as built:
        assert {path.relative_to(package.parent).as_posix() for path in files} <= set(built.namelist())


def without_recognisers(model, destination):
    manifest = read_manifest(model)
    fusions = {"fused": manifest["fusions"]["embedding"]}
    changes = {"streams": {"embedding": {}}, "systems": ["fused"], "fusions": fusions, "thresholds": {}}
    write_manifest(shutil.copytree(model, destination), manifest | changes)


@pytest.fixture
def plain_install(tmp_path, monkeypatch):
    """The stored models are in the current directory, and no command or worker can import an extra."""
    with tarfile.open(ROOT / "tests" / "stored" / "format-1.tar.xz") as stored:
        stored.extractall(tmp_path, filter="data")
    blocked = [module for modules in MODULES.values() for module in modules]
    (tmp_path / "site").mkdir()
    (tmp_path / "site" / "sitecustomize.py").write_text(f"import sys; sys.modules.update(dict.fromkeys({blocked}))")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"), prepend=os.pathsep)
    monkeypatch.chdir(tmp_path)


def test_a_model_without_recognisers_needs_no_extra(plain_install, tmp_path):
    without_recognisers(tmp_path / "speech", tmp_path / "plain")
    for language in ("cmn", "eng"):
        (tmp_path / "corpus" / language).mkdir(parents=True)
        for number in range(12):
            shutil.copy(f"{language}.flac", f"corpus/{language}/{number}.flac")
    for command in (
        "identify cmn.flac",
        "segment --format textgrid cmn.flac",
        "explain cmn.flac",
        "keep --languages cmn --output kept",
        "enroll --language deu --output enrolled corpus/eng",
        "evaluate --output report corpus",
    ):
        tonelid(*command.split(), "--model", "plain")
    tonelid("init", "recipe")


@pytest.mark.parametrize(("model", "file"), [("speech", "cmn.flac"), ("transcripts", "cmn.ctm")])
def test_a_model_that_needs_the_extra_names_the_command(plain_install, model, file):
    [message] = tonelid("identify", "--model", model, file, ok=False).stderr.splitlines()
    assert message.endswith("tonelid install recipe")


def test_no_compiler_gets_a_remedy(plain_install, monkeypatch):
    monkeypatch.setenv("CXX", "nonesuch")
    tonelid("init", "recipe")
    [message] = call("recipe/run.sh", ok=False).stderr.splitlines()
    assert "build-essential" in message


@pytest.mark.parametrize("extra", MODULES)
def test_an_extra_that_is_there_is_left_alone(extra):
    assert not tonelid("install", extra).stderr
