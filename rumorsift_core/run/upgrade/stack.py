"""Stacks of run folder format 2, in which every part is in one skops archive.

An archive is a zip file of arrays, with a tree of JSON nodes that describes the objects. It is rewritten here as data,
and no estimator is ever made from it. The default parts become plain arrays, and the others go into a smaller archive.
That one's types and library versions are checked when the model loads it, like those of any saved stack.
"""

import io
import json
import re
import zipfile
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from rumorsift_core.errors import InputError

Node = dict[str, Any]

KEY = "_extra_state"
SCHEMA = "schema.json"
DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, LookupError, TypeError, AttributeError)

TFIDF = ("buckets_", "idf_")
LINEAR = ("classes_", "coef_", "intercept_")
PLAIN = {
    "ensembles.text.Tfidf": TFIDF,
    "ensembles.classifiers.NaiveBayesSVM": (*LINEAR, "scales_"),
    "ensembles.classifiers.DenseSVM": ("classes_", "support_", "n_support_", "dual_coef_", "intercept_"),
}
"""The arrays that are kept of each of these estimators."""


def upgrade_stack(weights: dict[str, np.ndarray], settings: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """Return the weights, with any such archive replaced by the arrays that a stack saves now."""
    if KEY not in weights or not _is_stack(weights[KEY], settings):
        return weights
    try:
        arrays = _arrays_of_stack(_opened(weights[KEY]), settings)
    except DAMAGE as error:
        raise InputError("The saved stack: it is damaged") from error
    upgraded = {name: array for name, array in weights.items() if name != KEY}
    return upgraded | {f"fitted.{name}": array for name, array in arrays.items()}


def _is_stack(saved: np.ndarray, settings: Mapping[str, Any]) -> bool:
    """Any torch module may keep something under ``KEY``."""
    if settings.keys() >= {"members", "meta", "folds"}:
        return True
    try:
        _parts(json.loads(_opened(saved).read(SCHEMA)))
    except DAMAGE:
        return False
    return True


def _opened(saved: np.ndarray) -> zipfile.ZipFile:
    return zipfile.ZipFile(io.BytesIO(saved.tobytes()))


def _arrays_of_stack(files: zipfile.ZipFile, settings: Mapping[str, Any]) -> dict[str, np.ndarray]:
    root = json.loads(files.read(SCHEMA), object_hook=_with_inner_arrays)
    arrays: dict[str, np.ndarray] = {}
    others = {}
    for name, node in _parts(root).items():
        plain = _plain_nodes(name, node, settings)
        if plain is None:
            others[name] = node
        else:
            arrays |= {key: _array(part, files) for key, part in plain.items()}
    if others:
        arrays["others"] = np.frombuffer(_archive_of(others, root, files), np.uint8)
        arrays["versions"] = np.frombuffer(json.dumps(_versions(files)).encode(), np.uint8)
    return arrays


def _parts(root: Node) -> dict[str, Node]:
    """Return the views, the members, the meta-model and the threshold, under the names that they are saved by now."""
    views, members, meta, threshold = root["content"]
    weights, meta_model = meta["content"]
    parts = {"weights": weights, "threshold": threshold}
    for name, view in views["content"].items():
        parts[f"view.{name}"] = view
    for place, member in enumerate(members["content"]):
        parts[f"member.{place}.seen"], parts[f"member.{place}"] = member["content"]
    if not _is_none(meta_model):
        parts["meta.seen"], parts["meta"] = meta_model["content"]
    return {name: node for name, node in parts.items() if not _is_none(node)}


def _plain_nodes(name: str, node: Node, settings: Mapping[str, Any]) -> dict[str, Node] | None:
    """Return the nodes of a part's arrays by name, or None if the part must stay an estimator."""
    if node["__loader__"] in ("NdArrayNode", "JsonNode"):
        return {name: node}
    kind = f"{node['__module__']}.{node['__class__']}"
    if kind in PLAIN:
        return _named_attributes(name, node, PLAIN[kind])
    if name == "view.encoder":
        return _named_attributes(name, node, ("mean_", "scale_"))
    if name == "view.ngrams" and node["__class__"] == "FeatureUnion":  # a user's view is always a Pipeline
        characters, words = (pair["content"][1] for pair in _attributes(node)["transformer_list"]["content"])
        nodes = _named_attributes(f"{name}.characters", characters, TFIDF)
        return nodes | _named_attributes(f"{name}.words", words, TFIDF)
    is_logistic_meta = name == "meta" and node["__class__"] == "LogisticRegression"
    if is_logistic_meta or _is_linear_svm(name, settings):
        return _named_attributes(name, node, LINEAR)
    return None


def _is_linear_svm(name: str, settings: Mapping[str, Any]) -> bool:
    """Only the settings tell the built-in member from a LinearSVC that a user described."""
    members = settings.get("members", [])
    return any(name == f"member.{place}" and member == "linear_svm" for place, member in enumerate(members))


def _with_inner_arrays(node: Node) -> Node:
    """Give the project's estimators, and their subclasses, the arrays that a scikit-learn object held inside them."""
    if node.get("__loader__") != "ObjectNode" or node.get("content", {}).get("__loader__") != "DictNode":
        return node
    attributes = dict(_attributes(node))
    if attributes.keys() >= {"weigh_", "buckets_"}:
        attributes["idf_"] = _attributes(attributes["weigh_"])["idf_"]
    elif attributes.keys() >= {"svm_", "scales_"}:
        svm = _attributes(attributes["svm_"])
        attributes |= {"coef_": svm["coef_"], "intercept_": svm["intercept_"]}
    elif attributes.keys() >= {"svm_", "support_", "max_posts"}:
        svm = _attributes(attributes["svm_"])
        attributes |= {
            "n_support_": svm["_n_support"],
            "dual_coef_": svm["dual_coef_"],
            "intercept_": svm["intercept_"],
        }
    else:
        return node
    return node | {"content": _dictionary(attributes)}


def _attributes(node: Node) -> dict[str, Node]:
    return node["content"]["content"]


def _named_attributes(name: str, node: Node, attributes: tuple[str, ...]) -> dict[str, Node]:
    return {f"{name}.{attribute}": _attributes(node)[attribute] for attribute in attributes}


def _is_none(node: Node) -> bool:
    return node["__loader__"] == "JsonNode" and node["content"] == "null"


def _array(node: Node, files: zipfile.ZipFile) -> np.ndarray:
    if node["__loader__"] == "JsonNode":
        return np.array(float(node["content"]))
    return np.load(io.BytesIO(files.read(node["file"])), allow_pickle=False).copy(order="C")


def _dictionary(nodes: dict[str, Node]) -> Node:
    """Return the node of a dictionary whose keys are strings."""
    string = {"__module__": "builtins", "__class__": "str", "__loader__": "TypeNode"}
    key_types = {
        "__module__": "builtins",
        "__class__": "list",
        "__loader__": "ListNode",
        "content": [string] * len(nodes),
    }
    return {
        "__module__": "builtins",
        "__class__": "dict",
        "__loader__": "DictNode",
        "content": nodes,
        "key_types": key_types,
    }


def _archive_of(nodes: dict[str, Node], root: Node, files: zipfile.ZipFile) -> bytes:
    """Return a skops archive of a dictionary of these nodes, with the files that they name."""
    header = {"protocol": root["protocol"], "_skops_version": root["_skops_version"]}
    schema = json.dumps(_dictionary(nodes) | header)
    named = set(re.findall(r'"file": "(.+?)"', schema))
    saved = io.BytesIO()
    with zipfile.ZipFile(saved, "w") as archive:
        # A bare ZipInfo has a fixed date, so the same stack gives the same bytes.
        archive.writestr(zipfile.ZipInfo(SCHEMA), schema, zipfile.ZIP_DEFLATED)
        for name in sorted(named):
            archive.writestr(zipfile.ZipInfo(name), files.read(name), zipfile.ZIP_DEFLATED)
    return saved.getvalue()


def _versions(files: zipfile.ZipFile) -> dict[str, str]:
    """Return the versions that the libraries noted for themselves."""
    schema = files.read(SCHEMA).decode()
    versions = {"skops": json.loads(schema)["_skops_version"]}
    match = re.search(r'"_sklearn_version": \{[^}]*"content": "\\"(.+?)\\""', schema)
    if match:
        versions["scikit-learn"] = match[1]
    for name in files.namelist():
        if not name.endswith(".bin"):
            continue
        # A booster's bytes end with its version, as three numbers in UBJSON.
        numbers = re.search(rb"(?s)version\[#L.{8}i(.)i(.)i(.)", files.read(name))
        if numbers:
            versions["xgboost"] = ".".join(str(ord(number)) for number in numbers.groups())
    return versions
