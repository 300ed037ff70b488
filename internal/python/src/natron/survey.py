"""Reads users' Python for natron check, without running it."""

import ast
import importlib
import importlib.util
import os
import sys
from typing import Any, Dict, Iterator, List, Optional, Tuple

from natron import link, pyobjects

Finding = Tuple[str, int, str]


def _literal(tree: ast.Module, name: str) -> Any:
    for node in tree.body:
        if isinstance(node, ast.Assign) and any(getattr(target, "id", None) == name for target in node.targets):
            try:
                return ast.literal_eval(node.value)
            except ValueError:
                break
    return None


def _definitions(parent: ast.AST) -> Iterator[ast.FunctionDef]:
    for node in ast.iter_child_nodes(parent):
        if isinstance(node, ast.FunctionDef):
            yield node
        elif isinstance(node, (ast.If, ast.Try, ast.ExceptHandler)):
            yield from _definitions(node)


def describe(folder: str, path: str) -> Dict[str, Any]:
    """Tell what loader.describe would, as far as the text shows it."""
    with open(path, "rb") as source:
        tree = ast.parse(source.read(), path)
    aliases, functions = _literal(tree, "__func_alias__") or {}, []
    for node in _definitions(tree):
        positional = [argument.arg for argument in node.args.args]
        described = {
            "name": aliases.get(node.name, node.name),
            "params": positional + [argument.arg for argument in node.args.kwonlyargs],
            "required": [] if node.decorator_list else positional[: len(positional) - len(node.args.defaults)],
            "rest": bool(node.args.kwarg or node.decorator_list),
        }
        if not node.name.startswith("_"):
            functions.append(described)
    # Without names, the file goes by all that it claims.
    name = _literal(tree, "__virtualname__") if any(n.name == "__virtual__" for n in _definitions(tree)) else None
    return {"names": name and [name, *(_literal(tree, "__virtual_aliases__") or ())], "functions": functions}


def _missing_from_salt(dotted: str) -> Optional[str]:
    found: Any = importlib.import_module("salt")
    parts = dotted.split(".")
    for count, part in enumerate(parts[1:], 2):
        if not isinstance(found, type(sys)):
            break
        if not hasattr(found, part):
            return ".".join(parts[:count])
        found = getattr(found, part)
    return None


def _dotted(node: ast.AST) -> str:
    if isinstance(node, ast.Attribute):
        return _dotted(node.value) + "." + node.attr
    return node.id if isinstance(node, ast.Name) else "?"


def _imports(node: ast.AST) -> List[str]:
    if isinstance(node, ast.Import):
        return [alias.name for alias in node.names]
    if isinstance(node, ast.ImportFrom) and not node.level:
        return [f"{node.module}.{alias.name}".rstrip(".*") for alias in node.names]
    return []


def _calls(node: ast.AST) -> Optional[str]:
    """Return the name in __salt__["name"]."""
    if isinstance(node, ast.Subscript) and _dotted(node.value) == "__salt__":
        for inner in ast.walk(node.slice):
            if not isinstance(inner, getattr(ast, "Index", ())) or sys.version_info >= (3, 9):
                name = getattr(inner, "s" if sys.version_info < (3, 8) else "value", None)
                return name if isinstance(name, str) else None
    return None


def _inspect(node: ast.AST, guarded: bool, package_only: bool, folder: str) -> Iterator[Finding]:
    line = getattr(node, "lineno", 0)
    used = [_dotted(node)] if package_only and isinstance(node, ast.Attribute) else []
    for name in _imports(node) + used:
        top = name.partition(".")[0]
        missing = _missing_from_salt(name) if top == "salt" else None
        if missing:
            yield "warning" if guarded else "error", line, f"natron does not provide '{missing}'"
        elif top != "salt" and not used and not guarded and importlib.util.find_spec(top) is None:
            yield "warning", line, f"'{top}' is not installed for this machine's Python; Salt may have bundled it"
    called = _calls(node)
    found = called and link.ask("resolve", folder="runners" if folder == "runners" else "modules", name=called)
    if isinstance(found, str):
        yield "warning", line, "the function " + found
    if isinstance(node, ast.Name) and node.id in ("__running__", "__lowstate__", "__serializers__", "__ret__"):
        yield "error", line, f"natron does not provide '{node.id}'"
    for child in ast.iter_child_nodes(node):
        tried = isinstance(node, ast.Try) and bool(node.handlers) and child in node.body
        yield from _inspect(child, guarded or tried, package_only, folder)


def findings(folder: str, path: str, text: str) -> List[Dict[str, Any]]:
    """List what a file uses and would not find. Folder is empty for an SLS, in which salt is also the functions."""
    before = list(sys.path)
    sys.path += [*link.ask("path"), os.path.dirname(path)]
    try:
        found = list(_inspect(ast.parse(pyobjects.SALT_IMPORT.sub("", text), path), False, bool(folder), folder))
    except SyntaxError as error:
        found = [("error", error.lineno or 0, f"SyntaxError: {error.msg}")]
    finally:
        sys.path[:] = before
    return [{"severity": severity, "line": line, "message": message} for severity, line, message in found]
