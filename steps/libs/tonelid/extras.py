"""The optional groups of packages, as in pyproject.toml."""

from importlib.util import find_spec

from tonelid.errors import TonelidError

MODULES = {
    "recipe": ("espeakng_loader", "hmmlearn", "kenlm", "numba", "pkg_resources", "pysptk", "sklearn", "wordfreq"),
    "serve": ("fastapi", "python_multipart", "uvicorn", "websockets"),
}


def missing_modules(extra: str) -> list[str]:
    """Nothing is imported, so this is cheap."""
    return [module for module in MODULES[extra] if find_spec(module) is None]


def require_extra(extra: str, why: str) -> None:
    """`why` is a clause, such as "exp/model has phone recognisers"."""
    if missing_modules(extra):
        raise TonelidError(f"{why}, which needs more packages. Run: tonelid install {extra}")
