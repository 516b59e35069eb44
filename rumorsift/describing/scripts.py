"""The part of a script or a notebook that a class depends on. The rest holds settings, such as the budget."""

import ast
import symtable
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from types import ModuleType

ANY_NAME = "*"


def definitions_behind(script: ModuleType, class_name: str) -> list[ast.AST]:
    """Return the statements that define a class, those that define the names which it uses, and so on."""
    definitions: defaultdict[str, list[ast.AST]] = defaultdict(list)
    for statement in _top_statements(script):
        for name in _names_replaced(statement):  # a notebook's cell may have been edited and run again
            definitions[name].clear()
        for part, conditions in _parts(statement, class_name, []):
            for name in _names_changed(part):
                definitions[name] += [part, *conditions]
            name = _name_called_on(part)
            if any(isinstance(earlier, ast.Assign) for earlier in definitions[name]):  # a list, say, and not a module
                definitions[name] += [part, *conditions]
    found: list[ast.AST] = []
    waiting = [class_name, ANY_NAME]
    while waiting:
        for definition in definitions.pop(waiting.pop(), []):
            found.append(definition)
            with suppress(SyntaxError):  # one with nonlocal cannot stand alone
                waiting += _globals_used(symtable.symtable(ast.unparse(definition), "script", "exec"))
    return found


def _top_statements(script: ModuleType) -> list[ast.stmt]:
    """Return the statements of a script's file, or of the cells that a notebook has run."""
    file = Path(getattr(script, "__file__", None) or "")
    cells = getattr(script, "In", [])
    if file.is_file():
        cells = [file.read_bytes()]
    statements: list[ast.stmt] = []
    for cell in cells:
        with suppress(SyntaxError):  # a notebook remembers the cells that failed too
            statements += ast.parse(cell).body
    return statements


def _parts(node: ast.AST, class_name: str, conditions: list[ast.AST]) -> Iterator[tuple[ast.stmt, list[ast.AST]]]:
    """Yield a statement and those in its blocks, each with the heads of the blocks that it is in.

    A function is entered only if the class is defined in it.
    """
    if isinstance(node, ast.stmt):
        yield node, conditions
    if isinstance(node, ast.ClassDef):
        return
    if isinstance(node, ast.FunctionDef):
        classes = [inner.name for inner in ast.walk(node) if isinstance(inner, ast.ClassDef)]
        if class_name not in classes:
            return
    for child in ast.iter_child_nodes(node):
        yield from _parts(child, class_name, [*conditions, *_head(node)])


def _head(node: ast.AST) -> list[ast.expr]:
    if isinstance(node, ast.If | ast.While):
        return [node.test]
    if isinstance(node, ast.For):
        return [node.iter]
    if isinstance(node, ast.With):
        return [item.context_expr for item in node.items]
    return []


def _name_called_on(statement: ast.stmt) -> str:
    """Return ``words`` for the statement ``words.append(word)``, and nothing for any other kind."""
    match statement:
        case ast.Expr(ast.Call(ast.Attribute(ast.Name(name)))):
            return name
    return ""


def _names_replaced(statement: ast.stmt) -> list[str]:
    if isinstance(statement, ast.ClassDef | ast.FunctionDef):
        return [statement.name]
    if isinstance(statement, ast.Assign):
        read = {node.id for node in ast.walk(statement.value) if isinstance(node, ast.Name)}
        return [target.id for target in statement.targets if isinstance(target, ast.Name) and target.id not in read]
    return []


def _names_changed(statement: ast.stmt) -> list[str]:
    if isinstance(statement, ast.ClassDef | ast.FunctionDef):
        return [statement.name]
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return [(alias.asname or alias.name).partition(".")[0] for alias in statement.names]
    if isinstance(statement, ast.Assign):
        targets = statement.targets
    elif isinstance(statement, ast.AnnAssign | ast.AugAssign):
        targets = [statement.target]
    else:
        return []
    return [node.id for target in targets for node in ast.walk(target) if isinstance(node, ast.Name)]


def _globals_used(scope: symtable.SymbolTable) -> Iterator[str]:
    for symbol in scope.get_symbols():
        if symbol.is_global() and symbol.is_referenced():
            yield symbol.get_name()
    for inner in scope.get_children():
        yield from _globals_used(inner)
