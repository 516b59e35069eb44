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


def versions(saved: bytes) -> dict[str, str]:
    """Return the installed versions of the libraries that these estimators need."""
    names = ["scikit-learn", *OTHERS]
    if b'"xgboost.' in _schema(saved):
        names.append("xgboost")
    return {name: _installed(name) for name in names}


def from_bytes(saved: bytes, written_with: Mapping[str, str]) -> Any:
    """Load estimators. A file may name the libraries' classes and any estimator that is imported, but no function."""
    _require_versions(EXACT, written_with)
    try:
        import skops.io

        named = skops.io.get_untrusted_types(data=saved)
        refused = [name for name in named if not _is_trusted(name)]
        if not refused:
            return skops.io.loads(saved, trusted=named)
    except Exception as error:  # any library's, from any estimator
        _require_versions(OTHERS, written_with)
        raise ValueError(f"it is damaged ({type(error).__name__})") from error
    raise ValueError(f"it names {refused[0]}, which is not a known estimator")


def _schema(saved: bytes) -> bytes:
    """Return the JSON that describes what is saved."""
    return zipfile.ZipFile(io.BytesIO(saved)).read("schema.json")


def _require_versions(libraries: Sequence[str], written_with: Mapping[str, str]) -> None:
    for name in libraries:
        written = written_with.get(name)
        if written and written != _installed(name):
            raise VersionError(
                f"it was fitted with {name} {written}, and this is {_installed(name)}: "
                f"install {written}, or fit the stack again"
            )


def _installed(library: str) -> str:
    if library == "scikit-learn":
        library = "sklearn"
    return import_module(library).__version__


def _is_trusted(name: str) -> bool:
    module, _, attribute = name.rpartition(".")
    if name.startswith(LIBRARIES):
        import_module(module)
    kind = getattr(sys.modules.get(module), attribute, None)
    if not isinstance(kind, type):
        return False
    return kind.__module__.startswith(LIBRARIES) or issubclass(kind, BaseEstimator)
