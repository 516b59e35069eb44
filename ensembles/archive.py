"""Other libraries' fitted estimators in skops's format, which is no pickle, and the versions that can read them."""

import io
import sys
import zipfile
from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import Any

from sklearn.base import BaseEstimator

LIBRARIES = ("sklearn.", "xgboost.", "scipy.sparse.", "ensembles.")
EXACT = ("scikit-learn", "xgboost")
"""In another version of these an estimator may load, and then fail or score wrongly."""
OTHERS = ("skops", "numpy", "scipy")


class VersionError(ValueError):
    """The installed libraries cannot be trusted to read what other versions wrote."""


def to_bytes(fitted: Any) -> bytes:
    """Save estimators."""
    import skops.io

    return skops.io.dumps(fitted, compression=zipfile.ZIP_DEFLATED, compresslevel=1)


def schema(saved: bytes) -> bytes:
    """Return the JSON that describes what is saved."""
    return zipfile.ZipFile(io.BytesIO(saved)).read("schema.json")


def versions(saved: bytes) -> dict[str, str]:
    """Return the installed versions of the libraries that these estimators need."""
    names = ["scikit-learn", *OTHERS, *(["xgboost"] if b'"xgboost.' in schema(saved) else [])]
    return {name: _installed(name) for name in names}


def from_bytes(saved: bytes, written_with: Mapping[str, str]) -> Any:
    """Load estimators. A file may name the libraries' classes and any estimator that is imported, but no function."""
    if change := _first_change(EXACT, written_with):
        raise VersionError(change)
    try:
        import skops.io

        named = skops.io.get_untrusted_types(data=saved)
        if not (refused := [name for name in named if not _is_trusted(name)]):
            return skops.io.loads(saved, trusted=named)
    except Exception as error:  # any library's, from any estimator
        change = _first_change(OTHERS, written_with)
        raise VersionError(change) if change else ValueError(f"it is damaged ({type(error).__name__})") from error
    raise ValueError(f"it names {refused[0]}, which is not a known estimator")


def _first_change(libraries: Sequence[str], written_with: Mapping[str, str]) -> str | None:
    for name in libraries:
        if (then := written_with.get(name)) and then != (now := _installed(name)):
            return f"it was fitted with {name} {then}, and this is {now}: install {then}, or fit the stack again"
    return None


def _installed(library: str) -> str:
    return import_module("sklearn" if library == "scikit-learn" else library).__version__


def _is_trusted(name: str) -> bool:
    module, _, attribute = name.rpartition(".")
    in_library = name.startswith(LIBRARIES)
    kind = getattr(import_module(module) if in_library else sys.modules.get(module), attribute, None)
    return isinstance(kind, type) and (kind.__module__.startswith(LIBRARIES) or issubclass(kind, BaseEstimator))
