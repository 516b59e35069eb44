"""A checksum of the source of a user's own classes, so that a result is never taken for that of edited code."""

import ast
import hashlib
import importlib.util
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from rumorsift.store.description import PACKAGES, class_paths

LIBRARY_FOLDERS = {"site-packages", "dist-packages"}


def code_digests(config: Mapping[str, Any]) -> dict[str, str]:
    """Return a checksum named ``code`` of the user's own classes that some settings name. With none it is empty."""
    trainer = {name: value for name, value in config.get("trainer", {}).items() if name != "logger"}
    sources: set[str] = set()
    for path in class_paths({**config, "trainer": trainer}):
        module, _, name = path.rpartition(".")
        sources |= _sources_of_class(sys.modules.get(module), name)
    if not sources:
        return {}
    return {"code": hashlib.sha256(repr(sorted(sources)).encode()).hexdigest()[:16]}


def _sources_of_class(module: ModuleType | None, name: str) -> frozenset[str]:
    if module is None:  # a built-in class has a bare name
        return frozenset()
    if module.__name__ == "__main__":
        return _sources_in_script(module, name)
    return _sources_at_import(module, getattr(module, name, None))


@cache
def _sources_at_import(module: ModuleType, kind: object) -> frozenset[str]:
    """Read the files once for each class. If they are edited while a sweep runs, the earlier code still runs."""
    extends_us = any(_is_ours(base.__module__) for base in getattr(kind, "__mro__", ()))
    installed_package = module.__name__.partition(".")[0] if extends_us else None
    return _sources_of_modules([module.__name__], installed_package)


def _sources_in_script(script: ModuleType, name: str) -> frozenset[str]:
    """Return a class's definition and those that it uses. The rest of a script holds settings, such as the budget."""
    definitions: dict[str, ast.stmt] = {}
    for statement in _statements_of(script):
        definitions |= dict.fromkeys(_names_bound(statement), statement)
    sources: set[str] = set()
    waiting = [name]
    while waiting:
        definition = definitions.pop(waiting.pop(), None)
        if definition is None:
            continue
        sources.add(ast.unparse(definition))
        sources |= _sources_of_modules(list(_modules_imported(definition, None)), None)
        waiting += [node.id for node in ast.walk(definition) if isinstance(node, ast.Name)]
    return frozenset(sources)


def _statements_of(script: ModuleType) -> list[ast.stmt]:
    """Return the statements of a script's file, or of the cells that a notebook has run."""
    file = Path(getattr(script, "__file__", None) or "")
    cells = [file.read_bytes()] if file.is_file() else getattr(script, "In", [])
    statements: list[ast.stmt] = []
    for cell in cells:
        with suppress(SyntaxError):  # a notebook remembers the cells that failed too
            statements += ast.parse(cell).body
    return statements


def _names_bound(statement: ast.stmt) -> list[str]:
    if isinstance(statement, ast.ClassDef | ast.FunctionDef):
        return [statement.name]
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return [(alias.asname or alias.name).partition(".")[0] for alias in statement.names]
    if isinstance(statement, ast.Assign | ast.AnnAssign):
        names = [node for node in ast.walk(statement) if isinstance(node, ast.Name)]
        return [node.id for node in names if isinstance(node.ctx, ast.Store)]
    return []


def _sources_of_modules(names: list[str], installed_package: str | None) -> frozenset[str]:
    """Return those modules that are the user's, and all of the user's that they import, without comments or layout.

    An installed package is a library, unless it is the ``installed_package``.
    """
    sources: set[str] = set()
    seen: set[str] = set()
    while names:
        name = names.pop()
        if name in seen or _is_ours(name):
            continue
        seen.add(name)
        file = _own_file(name, installed_package)
        if file is None:
            continue
        tree = ast.parse(file.read_bytes())
        sources.add(ast.unparse(tree))
        package = name if file.stem == "__init__" else name.rpartition(".")[0]
        names += _modules_imported(tree, package)
    return frozenset(sources)


def _own_file(name: str, installed_package: str | None) -> Path | None:
    """Return the source file of a user's module. The top package is looked at first, so that no library is imported."""
    top = name.partition(".")[0]
    if top in sys.stdlib_module_names:
        return None
    if top != installed_package and not LIBRARY_FOLDERS.isdisjoint(_place_of(top).parts):
        return None
    file = _place_of(name)
    return file if file.suffix == ".py" else None


def _place_of(name: str) -> Path:
    """Return a module's file, or a namespace's folder. The path is empty for a name that is neither."""
    try:
        spec = importlib.util.find_spec(name)
    except (ImportError, ValueError):
        return Path()
    if spec is None:
        return Path()
    return Path(spec.origin or next(iter(spec.submodule_search_locations or ()), ""))


def _modules_imported(tree: ast.AST, package: str | None) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield module
            yield from (f"{module}.{alias.name}" for alias in node.names)


def _is_ours(module: str) -> bool:
    return module.partition(".")[0] in (*PACKAGES, "ensembles")
