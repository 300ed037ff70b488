"""The names that Salt puts into a user's module. Each stands for the data of whichever call is under way."""

from typing import Any, Callable, Dict, Iterator, Mapping, MutableMapping, Optional

from natron import link

Function = Callable[..., Any]


class Data(MutableMapping[Any, Any]):
    """A dict that is found when it is used. As in Salt, value() gives the dict itself."""

    def __init__(self, find: Callable[[], Dict[Any, Any]]) -> None:
        self.value = find

    def __getitem__(self, key: Any) -> Any:
        return self.value()[key]

    def __setitem__(self, key: Any, item: Any) -> None:
        self.value()[key] = item

    def __delitem__(self, key: Any) -> None:
        del self.value()[key]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.value())

    def __len__(self) -> int:
        return len(self.value())

    def __repr__(self) -> str:
        return repr(self.value())

    def copy(self) -> Dict[Any, Any]:
        return self.value().copy()

    __copy__ = copy

    def __deepcopy__(self, memo: Dict[int, Any]) -> Dict[Any, Any]:
        import copy

        return copy.deepcopy(self.value(), memo)


def _fetch(name: str) -> Dict[Any, Any]:
    """Get grains or pillar, which the daemon sends only if they differ from what this job has had."""
    fresh = link.current().notes.setdefault("fresh", {})
    if name not in fresh:
        digest, data = link.job.get(name, (None, None))
        answer = link.ask("data", name=name, digest=digest)
        if answer is not None:
            digest, data = link.job[name] = answer
        fresh[name] = data
    found: Dict[Any, Any] = fresh[name]
    return found


class _Options(Dict[str, Any]):
    def __missing__(self, key: str) -> Any:
        if key == "pillar":
            return _fetch(key)
        raise KeyError(key)


def _options() -> Dict[Any, Any]:
    notes = link.current().notes
    if "opts" not in notes:
        notes["opts"] = _Options(link.ask("options"))
        if "test" in notes:
            notes["opts"]["test"] = notes["test"]
    options: Dict[Any, Any] = notes["opts"]
    return options


class _OptionsData(Data):
    def __getitem__(self, key: Any) -> Any:
        return _fetch(key) if key == "grains" else self.value()[key]


class Functions(Mapping[str, Function]):
    """The functions of one folder, such as "modules": users' own, and natron's."""

    def __init__(self, folder: str) -> None:
        self._folder = folder

    def __getitem__(self, name: str) -> Function:
        known: Dict[Any, Function] = link.current().notes.setdefault("functions", {})
        if (self._folder, name) not in known:
            known[self._folder, name] = self._resolve(name)
        return known[self._folder, name]

    def _resolve(self, name: str) -> Function:
        found = link.ask("resolve", folder=self._folder, name=name)
        if isinstance(found, dict):
            from natron import loader

            return loader.function(**found)
        function = self._built_in(name) if found is True else None
        if self._folder == "utils":
            function = _own_utility(name)
        if function is None:
            raise KeyError(found)
        return function

    def _built_in(self, name: str) -> Function:
        def call(*args: Any, **kwargs: Any) -> Any:
            notes = link.current().notes
            # A state may set __opts__["test"] to preview another.
            test = notes.get("opts", notes).get("test")
            try:
                value, retcode = link.ask("call", folder=self._folder, name=name, args=args, kwargs=kwargs, test=test)
            finally:
                notes.pop("fresh", None)  # it may have changed the grains or the pillar
            # As in Salt, the last command's status is the job's, unless the caller sets another.
            if retcode or name.startswith("cmd."):
                context["retcode"] = retcode
            return value

        call.__name__ = name.rpartition(".")[2]
        return call

    def __iter__(self) -> Iterator[str]:
        return iter(link.ask("names", folder=self._folder))

    def __len__(self) -> int:
        return len(link.ask("names", folder=self._folder))

    def __bool__(self) -> bool:
        return True

    def __getattr__(self, module: str) -> "_Module":
        if module.startswith("_"):
            raise AttributeError(module)
        return _Module(self, module)


class _Module:
    """The `cmd` of salt.cmd.run."""

    def __init__(self, functions: Functions, name: str) -> None:
        self._functions, self._name = functions, name

    def __getattr__(self, function: str) -> Function:
        try:
            return self._functions[f"{self._name}.{function}"]
        except KeyError as missing:
            raise AttributeError(*missing.args) from None


def _own_utility(name: str) -> Optional[Function]:
    import salt.utils

    module, _, function = name.partition(".")
    return getattr(getattr(salt.utils, module, None), function, None)


class _JobEvents:
    """A runner's __jid_event__."""

    def fire_event(self, data: Dict[str, Any], tag: str) -> None:
        link.ask("fire", tag=f"salt/run/{link.current().notes['jid']}/{tag}", data=data)


salt = Functions("modules")
runners = Functions("runners")
grains = Data(lambda: _fetch("grains"))
pillar = Data(lambda: _fetch("pillar"))
opts = _OptionsData(_options)
context = Data(lambda: link.job.setdefault("context", {}))


def for_folder(folder: str) -> Dict[str, Any]:
    """Return what the files of a folder are given."""
    names: Dict[str, Any] = {"__opts__": opts, "__grains__": grains, "__pillar__": pillar, "__context__": context}
    names.update(__salt__=salt, __utils__=Functions("utils"), __proxy__={}, __runners__=runners, __runner__=runners)
    if folder == "states":
        low = Data(lambda: link.current().notes.get("low", {}))
        names.update(__states__=Functions("states"), __low__=low, __instance_id__=str(id(low)))
    if folder == "runners":
        names.update(__salt__=runners, __jid_event__=_JobEvents())
    return names
