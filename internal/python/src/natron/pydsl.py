"""The pydsl renderer: state("id").module.function(...).require(...)."""

import functools
import os
from typing import Any, Dict, Iterator, List, Optional

from natron import dunders, py
from salt.exceptions import SaltRenderError

_REQUISITES = {
    kind + ending
    for kind in ("listen", "require", "watch", "prereq", "use", "onchanges", "onfail")
    for ending in ("", "_in")
}


class Step:
    """One state module under one ID, with its function and arguments."""

    def __init__(self, declaration: "Declaration", module: str) -> None:
        self._declaration, self._module = declaration, module
        self._function: Optional[str] = None
        self._arguments: List[Dict[str, Any]] = []

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name in _REQUISITES:
            return functools.partial(self._refer, name)
        if self._function not in (None, name):
            raise SaltRenderError(f"'{self._declaration}' calls both {self._function} and {name} of {self._module}")
        self._function = name
        return self._configure

    def __call__(self, function: str, *args: Any, **kwargs: Any) -> Any:
        return getattr(self, function)(*args, **kwargs)

    def __str__(self) -> str:
        return self._module

    def _configure(self, *args: Any, **kwargs: Any) -> "Step":
        if args and callable(args[0]):
            raise SaltRenderError(f"natron does not support {self._module}.{self._function} with a Python function")
        self._arguments += [{"name": name} for name in args[:1]] + list(args[1:])
        self._arguments += [{key: value} for key, value in kwargs.items()]
        return self

    def _refer(self, requisite: str, *steps: "Step", **by_module: Any) -> "Step":
        pairs = [(step._module, step._declaration) for step in steps] + list(by_module.items())
        listed = next((argument[requisite] for argument in self._arguments if requisite in argument), None)
        if listed is None:
            listed = []
            self._arguments.append({requisite: listed})
        listed.extend({module: str(target)} for module, target in pairs)
        return self


class Declaration:
    """One ID."""

    def __init__(self, sls: "Sls", name: str) -> None:
        self._sls, self._name = sls, name
        self._steps: Dict[str, Step] = {}

    def __getitem__(self, module: str) -> Step:
        if module not in self._steps:
            step = self._steps[module] = Step(self, module)
            if self._sls.ordered:
                if self._sls.chain:
                    step._refer("require", self._sls.chain[-1])
                self._sls.chain.append(step)
        return self._steps[module]

    def __getattr__(self, module: str) -> Step:
        if module.startswith("_"):
            raise AttributeError(module)
        return self[module]

    def __iter__(self) -> Iterator[Step]:
        return iter(self._steps.values())

    def __str__(self) -> str:
        return self._name

    def __call__(self, check: bool = True) -> List[Any]:
        """Run the state now, while the file is rendered."""
        if self._sls.chain:
            raise SaltRenderError("natron does not run a state while rendering once the option ordered is set")
        self._sls.declarations.pop(self._name, None)
        results = dunders.salt["state.high"]({self._name: self._data()}, concurrent=True)
        if not isinstance(results, dict) or (check and not all(result["result"] for result in results.values())):
            raise SaltRenderError(f"'{self._name}' failed while the file was rendered: {results}")
        return sorted(results.items(), key=lambda pair: pair[1]["__run_num__"])

    def _data(self) -> Dict[str, List[Any]]:
        return {module: [*filter(None, [step._function]), *step._arguments] for module, step in self._steps.items()}


class Sls:
    """What a file has declared so far: its __pydsl__."""

    def __init__(self, saltenv: str) -> None:
        self.saltenv = saltenv
        self.ordered = False
        self.chain: List[Step] = []
        self.includes: List[Any] = []
        self.declarations: Dict[str, Declaration] = {}
        self.extensions: Dict[str, Declaration] = {}

    def set(self, ordered: bool = False) -> None:
        """With ordered, each later state requires the one before it."""
        self.ordered = ordered

    def include(self, *names: str, saltenv: Optional[str] = None, delayed: bool = False) -> None:
        self.includes += [name if saltenv in (None, self.saltenv) else {saltenv: name} for name in names]

    def extend(self, *steps: Step) -> None:
        if self.ordered:
            raise SaltRenderError("extend() must come before the option ordered is set")
        for step in steps:
            name = str(step._declaration)
            self.declarations.pop(name, None)
            self.extensions[name] = step._declaration

    def state(self, id: Optional[str] = None) -> Declaration:
        name = id or "." + os.urandom(16).hex()
        return self.declarations.setdefault(name, Declaration(self, name))


def render(text: str, file: str, saltenv: str, sls: str, variables: Dict[str, Any]) -> Dict[str, Any]:
    """Return the states that the file declares."""
    declared = Sls(saltenv)
    names = py.scope(file, saltenv, sls, variables)
    names.update(__pydsl__=declared, include=declared.include, extend=declared.extend, state=declared.state)
    py.execute(text, file, names)
    extensions = {name: extension._data() for name, extension in declared.extensions.items()}
    high: Dict[str, Any] = {key: part for key, part in (("include", declared.includes), ("extend", extensions)) if part}
    high.update((name, declaration._data()) for name, declaration in declared.declarations.items() if list(declaration))
    return high
