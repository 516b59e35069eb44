"""Checksums of the source of a user's own classes, so that a result is never taken for that of edited code."""

import ast
import hashlib
import importlib.util
import sys
from collections.abc import Iterable, Iterator, Mapping
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from rumorsift.describing.class_names import PACKAGES, class_paths
from rumorsift.describing.scripts import definitions_behind
from rumorsift_core.run.identity import CODE
from rumorsift_core.run.ledger import Ledger

LIBRARY_FOLDERS = {"site-packages", "dist-packages"}
_trees: dict[str, tuple[object, ast.Module]] = {}


def code_checksums(config: Mapping[str, Any]) -> dict[str, str]:
    """Return a checksum for each part of some settings that names a user's own class, such as the model."""
    parts = {name: config.get(name) for name in ("model", "data", "optimizer", "lr_scheduler")}
    parts |= {f"active.{name}": config.get("active", {}).get(name) for name in ("strategy", "oracle")}
    parts["trainer.callbacks"] = config.get("trainer", {}).get("callbacks")
    checksums = {}
    for part, settings in parts.items():
        sources: set[str] = set()
        for path in class_paths(settings):
            sources |= _sources_of_class(path)
        if sources:
            checksums[part + CODE] = hashlib.sha256(repr(sorted(sources)).encode()).hexdigest()[:8]
    return checksums


def is_model_edited(ledger: Ledger) -> bool:
    """Return whether a run's model is a class of the user's, imported, whose code has changed since the run."""
    if ledger.identity is None:
        return False
    name = f"model{CODE}"
    recorded = ledger.identity.settings.get(name)
    present = code_checksums({"model": ledger.config.get("model")}).get(name)
    return None not in (recorded, present) and recorded != present


def _sources_of_class(path: str) -> frozenset[str]:
    module_name, _, name = path.rpartition(".")
    module = sys.modules.get(module_name)
    if module is None:  # a built-in class has a bare name
        return frozenset()
    if module_name == "__main__":
        definitions = definitions_behind(module, name)
        imported = [name for definition in definitions for name in _modules_imported(definition, None)]
        return _sources_of_modules(imported, None).union(map(ast.unparse, definitions))
    bases = getattr(getattr(module, name, None), "__mro__", ())
    if any(_is_rumorsift(base.__module__) for base in bases):
        return _sources_of_modules([module_name], module_name.partition(".")[0])
    return _sources_of_modules([module_name], None)


def _sources_of_modules(names: Iterable[str], installed_package: str | None) -> frozenset[str]:
    """Return those modules that are the user's, and all of the user's that they import, without comments or layout.

    An installed package is a library, unless it is the ``installed_package``.
    """
    sources: set[str] = set()
    seen: set[str] = set()
    waiting = list(names)
    while waiting:
        name = waiting.pop()
        top = name.partition(".")[0]
        if name in seen or _is_rumorsift(name) or top in sys.stdlib_module_names:
            continue
        seen.add(name)
        file = _source_file(name)
        if file is None or (top != installed_package and LIBRARY_FOLDERS.intersection(file.parts)):
            continue
        tree = _tree_at_import(name, file)
        sources.add(ast.unparse(tree))
        package = name
        if file.stem != "__init__":
            package = name.rpartition(".")[0]
        waiting += _modules_imported(tree, package)
    return frozenset(sources)


def _tree_at_import(name: str, file: Path) -> ast.Module:
    """Read a file once for each import or reload. If it is edited during a sweep, the earlier code still runs."""
    spec = getattr(sys.modules.get(name), "__spec__", None)
    if spec is None or name not in _trees or _trees[name][0] is not spec:
        _trees[name] = spec, ast.parse(file.read_bytes())
    return _trees[name][1]


def _source_file(name: str) -> Path | None:
    """Return a module's Python file, if it has one. Nothing is imported, since that would run it."""
    top, *inner = name.split(".")
    try:
        spec = importlib.util.find_spec(top)
    except ValueError:  # a module that was made in memory
        return None
    for part in inner:
        if spec is None or not spec.submodule_search_locations:
            return None
        spec = PathFinder.find_spec(part, list(spec.submodule_search_locations))
    if spec is None or not spec.origin or not spec.origin.endswith(".py"):
        return None
    return Path(spec.origin)


def _modules_imported(tree: ast.AST, package: str | None) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield module
            yield from (f"{module}.{alias.name}" for alias in node.names)


def _is_rumorsift(module: str) -> bool:
    return module.partition(".")[0] in (*PACKAGES, "ensembles")
