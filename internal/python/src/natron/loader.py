"""Loads users' files, by the rules of Salt's loader."""

import functools
import importlib
import os
import sys
import threading
from types import FunctionType, ModuleType
from typing import Any, Dict, List, Optional

from natron import dunders, link
from salt.exceptions import LoaderError

# A file that is loading may wait for another that waits for it.
_PATIENCE = 30


class Loaded:
    """A user's file, with the module names that it goes by."""

    def __init__(self, folder: str, path: str) -> None:
        self.folder = folder
        is_package = os.path.basename(path) == "__init__.py"
        self.stem = os.path.basename(os.path.dirname(path) if is_package else path[: -len(".py")])
        self.names = [self.stem]
        self.module = ModuleType(f"salt.loaded.ext.{folder}.{self.stem}")
        self.module.__file__ = path
        if is_package:
            self.module.__path__, self.module.__package__ = [os.path.dirname(path)], self.module.__name__

    def functions(self) -> Dict[str, Any]:
        """Return the public functions that the file itself defines, by their names in Python."""
        members, prefix = vars(self.module), self.module.__name__
        return {
            name: member
            for name, member in ((name, members.get(name)) for name in members.get("__load__", sorted(members)))
            if not name.startswith("_")
            and (
                isinstance(member, functools.partial)
                or (callable(member) and not isinstance(member, type) and _defined_in(member, prefix))
            )
        }


def _defined_in(function: Any, prefix: str) -> bool:
    # A decorator from elsewhere that does not use functools.wraps leaves a closure with that module's name.
    decorated = isinstance(function, FunctionType) and "<locals>" in function.__qualname__
    return decorated or str(getattr(function, "__module__", "")).startswith(prefix)


_loaded: Dict[str, Loaded] = {}
_locks: Dict[str, "threading.RLock"] = {}
_injected: Dict[str, Dict[str, Any]] = {}


def inject(folder: str, **names: Any) -> None:
    """Set globals that must be plain values, such as __env__, in all files of a folder."""
    _injected[folder] = names
    for loaded in list(_loaded.values()):
        if loaded.folder == folder:
            vars(loaded.module).update(names)


def extend_path() -> None:
    """Make the _utils folders importable."""
    if "path" not in _injected:
        _injected["path"] = {}
        sys.path.extend(link.ask("path"))


def load(folder: str, path: str) -> Loaded:
    """Load a file, once. A failure is not remembered, since it may depend on the caller's grains or pillar."""
    lock = _locks.setdefault(path, threading.RLock())
    if not lock.acquire(timeout=_PATIENCE):
        raise LoaderError(f"{path} is still being loaded")
    try:
        if path not in _loaded:
            _load(Loaded(folder, path), path)
        return _loaded[path]
    finally:
        lock.release()


def _load(loaded: Loaded, path: str) -> None:
    extend_path()
    importlib.invalidate_caches()
    beside, name = os.path.dirname(path), loaded.module.__name__
    _loaded[path], sys.modules[name] = loaded, loaded.module
    sys.path.append(beside)
    try:
        _execute(loaded, path)
        _ask_virtual(loaded)
    except BaseException:
        del _loaded[path]
        sys.modules.pop(name, None)
        raise
    finally:
        sys.path.remove(beside)


def _execute(loaded: Loaded, path: str) -> None:
    members, given = vars(loaded.module), dunders.for_folder(loaded.folder)
    members.update(given, **_injected.get(loaded.folder, {}))
    with open(path, "rb") as source:
        code = compile(source.read(), path, "exec")
    exec(code, members)
    # Files set these to placeholders for their linters. Only grains, which Salt gives none, bring their own __salt__.
    if loaded.folder == "grains":
        del given["__salt__"]
    defaults = members["__opts__"]
    members.update(given)
    if isinstance(defaults, dict) and defaults:
        members["__opts__"] = dunders.Data(lambda: {**defaults, **dunders.opts.value()})
    if "__init__" in members:
        members["__init__"](dunders.opts)


def _ask_virtual(loaded: Loaded) -> None:
    members = vars(loaded.module)
    if "__virtual__" not in members:
        return
    verdict = members["__virtual__"]()
    reason = "it gave no reason"
    if isinstance(verdict, tuple):
        verdict, reason = verdict[0], verdict[-1]
    if not verdict:
        raise LoaderError(f"its __virtual__ returned False: {reason}")
    name = verdict if isinstance(verdict, str) else members.get("__virtualname__", loaded.stem)
    loaded.names = [name, *members.get("__virtual_aliases__", ())]


def function(folder: str, path: str, attribute: str) -> dunders.Function:
    """Return a function that the daemon knows from describe."""
    found: dunders.Function = getattr(load(folder, path).module, attribute)
    return found


def describe(folder: str, path: str) -> Dict[str, Any]:
    """Tell the daemon what a file offers."""
    loaded = load(folder, path)
    aliases = getattr(loaded.module, "__func_alias__", {})
    outputters = getattr(loaded.module, "__outputter__", {})
    functions = [
        dict(_signature(member), name=aliases.get(name, name), attribute=name, outputter=outputters.get(name))
        for name, member in loaded.functions().items()
    ]
    return {"names": loaded.names, "functions": functions}


def _signature(member: Any) -> Dict[str, Any]:
    import inspect

    required: List[str] = []
    names: List[str] = []
    defaults: List[Any] = []
    variadic: Optional[str] = None
    rest = False
    for parameter in inspect.signature(member).parameters.values():
        if parameter.kind is parameter.VAR_POSITIONAL:
            variadic = parameter.name
        elif parameter.kind is parameter.VAR_KEYWORD:
            rest = True
        else:
            names.append(parameter.name)
            if parameter.default is parameter.empty:
                required.append(parameter.name)
            else:
                defaults.append(_shown(parameter.default))
    doc = member.__doc__
    return {"doc": doc, "params": names, "required": required, "defaults": defaults, "variadic": variadic, "rest": rest}


def _shown(default: Any) -> Any:
    """A default as sys.argspec can carry it."""
    return (
        default if default is None or isinstance(default, (str, int, float)) or default in ([], {}) else repr(default)
    )
