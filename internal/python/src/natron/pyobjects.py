"""The pyobjects renderer: File.managed("id", ...), with `with` for requisites."""

import functools
import os
import re
from types import SimpleNamespace
from typing import Any, Dict, List, NamedTuple, Union

from natron import dunders, link, py
from salt.exceptions import SaltRenderError

# `import salt://a.sls`, and `from salt://a.sls import B, C as D`.
SALT_IMPORT = re.compile(
    r"^[ \t]*(?:import[ \t]+(salt://\S+)|from[ \t]+(salt://\S+)[ \t]+import[ \t]+(.*\S))[ \t\r]*$", re.M
)
_REQUISITE = re.compile(r"(listen|onchanges|onfail|prereq|require|watch|use)(_in|_any|_all)?$")


class Extension(NamedTuple):
    """What extend("id") gives."""

    name: str


class Reference:
    """A state as a requisite. Within `with`, every new state gets it."""

    def __init__(self, sls: "Sls", module: str, name: str, requisite: str = "require") -> None:
        self.sls, self.target, self.requisite = sls, {module: name}, requisite

    def __call__(self) -> Dict[str, str]:
        return self.target

    def __enter__(self) -> None:
        self.sls.surrounding.append(self)

    def __exit__(self, *exception: object) -> None:
        self.sls.surrounding.pop()


class Sls:
    """What a file has declared so far. Nothing is declared while an imported file runs."""

    def __init__(self) -> None:
        self.declaring = False
        self.includes: List[str] = []
        self.surrounding: List[Reference] = []
        self.states: Dict[str, Dict[str, Any]] = {}
        self.extensions: Dict[str, Dict[str, Any]] = {}

    def include(self, *names: str) -> None:
        if self.declaring:
            self.includes += names

    def declare(self, _module: str, _function: str, id_: Union[str, Extension], **arguments: Any) -> Reference:
        name, among = (id_.name, self.extensions) if isinstance(id_, Extension) else (id_, self.states)
        for key in filter(_REQUISITE.match, arguments):
            given = arguments[key] if isinstance(arguments[key], (list, tuple)) else [arguments[key]]
            arguments[key] = [item() if isinstance(item, Reference) else item for item in given]
        for reference in self.surrounding:
            arguments.setdefault(reference.requisite, []).append(reference())
        if self.declaring:
            calls, state = among.setdefault(name, {}), f"{_module}.{_function}"
            if state in calls:
                raise SaltRenderError(f"'{name}' calls {state} twice")
            calls[state] = [{key: arguments[key]} for key in sorted(arguments)]
        return Reference(self, _module, name)


class Factory:
    """A state module, such as File."""

    def __init__(self, sls: Sls, module: str) -> None:
        self._sls, self._module = sls, module

    def __getattr__(self, function: str) -> Any:
        return functools.partial(self._sls.declare, self._module, function)

    def __call__(self, id_: str, requisite: str = "require") -> Reference:
        return Reference(self._sls, self._module, id_, requisite)


class Map:
    """A class takes the attributes of those inner classes that match a grain, and then of the pillar key `merge`."""

    def __init_subclass__(cls) -> None:
        priority = list(getattr(cls, "priority", ()))
        choices = [
            (getattr(inner, "__grain__", "os_family"), getattr(inner, "__match__", name), inner)
            for name, inner in vars(cls).items()
            if isinstance(inner, type) and not name.startswith("_")
        ]
        choices.sort(key=lambda choice: (priority + [choice[0]]).index(choice[0]))
        chosen: Dict[str, Any] = {}
        for grain, wanted, inner in choices:
            if dunders.salt["grains.get"](grain) == wanted:
                chosen.update((name, value) for name, value in vars(inner).items() if not name.startswith("_"))
        if hasattr(cls, "merge"):
            chosen.update(dunders.salt["pillar.get"](cls.merge) or {})
        for name, value in chosen.items():
            setattr(cls, name, value)


def _import_all(text: str, base: Dict[str, Any]) -> Dict[str, Any]:
    """Return the globals of a file, with what it imports from salt://."""
    names = dict(base)
    for whole, source, wanted in SALT_IMPORT.findall(text):
        url = whole or source
        imported = link.ask("read", path=url[len("salt://") :], saltenv=base["__env__"])
        members = py.execute(SALT_IMPORT.sub("", imported), url, _import_all(imported, base))
        if whole:
            names[os.path.splitext(os.path.basename(url))[0]] = SimpleNamespace(**members)
        for words in map(str.split, filter(None, wanted.split(","))):
            if words[0] not in members:
                raise ImportError(f"{url} does not define '{words[0]}'")
            names[words[-1]] = members[words[0]]
    return names


def _getter(module: str) -> dunders.Function:
    return lambda *args, **kwargs: dunders.salt[module + ".get"](*args, **kwargs)


def render(text: str, file: str, saltenv: str, sls: str, variables: Dict[str, Any]) -> Dict[str, Any]:
    """Return the states that the file declares."""
    declared = Sls()
    modules = {name.partition(".")[0] for name in dunders.Functions("states")}
    base: Dict[str, Any] = {"".join(map(str.capitalize, name.split("_"))): Factory(declared, name) for name in modules}
    base.update(py.scope(file, saltenv, sls, variables), include=declared.include, extend=Extension, Map=Map)
    base.update({name: _getter(name) for name in ("pillar", "grains", "mine", "config")}, salt=dunders.salt)
    names = _import_all(text, base)
    declared.declaring = True
    py.execute(SALT_IMPORT.sub("", text), file, names)
    further = {"include": declared.includes, "extend": declared.extensions}
    return {**declared.states, **{key: part for key, part in further.items() if part}}
