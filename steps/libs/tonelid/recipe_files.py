"""Where the recipe's own files are."""

import os
import shlex
from pathlib import Path

from tonelid.errors import TonelidError

READY_MODELS = Path(__file__).with_name("ready")
DEFAULT_MODEL = "world"
RECIPE_VERSION = "2"  # as in path.sh; raise both when older scripts can no longer drive this package


def packaged_recipe() -> Path:
    """The recipe that came with this package: package data in a wheel, else the checkout."""
    package = Path(__file__).resolve().parent
    return package / "recipe" if (package / "recipe").is_dir() else package.parents[2]


def recipe_root() -> Path:
    """The recipe in use, as path.sh announced it."""
    return Path(os.environ.get("TONELID_ROOT") or packaged_recipe())


def class_table(name: str) -> Path:
    return recipe_root() / "conf" / "classes" / f"{name}.tsv"


def preparer_scripts() -> dict[str, Path]:
    check_recipe_version()
    paths = sorted((recipe_root() / "local").glob("prepare_*.py"))
    return {path.stem.removeprefix("prepare_"): path for path in paths}


def default_conf() -> Path:
    return recipe_root() / "conf" / "default.conf"


def check_recipe_version() -> None:
    if os.environ.get("TONELID_ROOT") and os.environ.get("TONELID_RECIPE") != RECIPE_VERSION:
        raise TonelidError(
            f"this recipe is from an older tonelid. Run: tonelid init --upgrade {shlex.quote(str(recipe_root()))} "
            "(it keeps your conf/, data and models), and source path.sh again if you had"
        )
