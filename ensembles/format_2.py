"""Stacks in run folders of format 2, where every part is in one skops archive.

The default parts' arrays are read from the archive itself, so those need neither skops nor the same scikit-learn.
"""

import io
import json
import re
import zipfile
from functools import partial
from typing import Any

import numpy as np

from ensembles import archive
from ensembles.saving import PLAIN, Parts, filled, parts_of

KEY = "_extra_state"


def read(saved: bytes, blanks: Parts) -> Parts:
    """Return a stack's parts, given the unfitted estimators that need only arrays."""
    try:
        files = zipfile.ZipFile(io.BytesIO(saved))
        parts = parts_of(*_contents(json.loads(archive.schema(saved)), files))
    except zipfile.BadZipFile as error:
        raise ValueError("it is damaged") from error
    if others := [name for name, part in parts.items() if name not in blanks and not isinstance(part, np.ndarray)]:
        loaded = parts_of(*archive.from_bytes(saved, _versions(files)))
        for name in others:
            parts[name] = loaded[name]
            for _, step in getattr(loaded[name], "steps", [(name, loaded[name])]):
                if isinstance(step, PLAIN):  # one of ours in a user's own view, or a subclass
                    _take_arrays(step)
    return parts | {name: filled(blanks[name], partial(_array, parts[name])) for name in blanks.keys() & parts.keys()}


def _contents(node: dict[str, Any], files: zipfile.ZipFile) -> Any:
    """Return the lists, dictionaries and arrays of skops's schema. An object is the dictionary of its attributes."""
    match node["__loader__"]:
        case "JsonNode":
            return json.loads(node["content"])
        case "ListNode" | "TupleNode":
            return [_contents(item, files) for item in node["content"]]
        case "DictNode":
            return {name: _contents(item, files) for name, item in node["content"].items()}
        case "ObjectNode" if "content" in node:
            return _contents(node["content"], files)
        case "NdArrayNode" if "file" in node:
            return np.load(io.BytesIO(files.read(node["file"])), allow_pickle=False)
    return node


def _array(attributes: dict[str, Any], path: str) -> np.ndarray:
    """Find an array of ``learnt``, which scikit-learn's own object inside the part may have held."""
    owner, _, name = path.rpartition(".")
    own = dict(attributes["transformer_list"])[owner] if owner else attributes
    return (own.get("weigh_", {}) | own.get("svm_", {}) | own)["_n_support" if name == "n_support_" else name]


def _take_arrays(estimator: Any) -> None:
    inner = getattr(estimator, "weigh_", None) or estimator.svm_
    vars(estimator).update({name: getattr(inner, name) for name in estimator.learnt if not hasattr(estimator, name)})


def _versions(files: zipfile.ZipFile) -> dict[str, str]:
    """Return the versions that the libraries noted for themselves."""
    schema = files.read("schema.json").decode()
    found = {"skops": json.loads(schema)["_skops_version"]}
    if match := re.search(r'"_sklearn_version": \{[^}]*"content": "\\"(.+?)\\""', schema):
        found["scikit-learn"] = match[1]
    for name in files.namelist():  # a booster's bytes end with its version, as three numbers in UBJSON
        if name.endswith(".bin") and (numbers := re.search(rb"(?s)version\[#L.{8}i(.)i(.)i(.)", files.read(name))):
            found["xgboost"] = ".".join(str(ord(number)) for number in numbers.groups())
    return found
