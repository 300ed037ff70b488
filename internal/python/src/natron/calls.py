"""How the daemon calls the functions of users' files. Each takes `at`, the arguments of loader.function."""

import os
from typing import Any, Dict, List, Optional

from natron import dunders, link, loader

At = Dict[str, str]


def function(at: At, args: List[Any], kwargs: Dict[str, Any], names: Dict[str, Any]) -> Dict[str, Any]:
    """Call any function. Names are further globals, such as a runner's __jid__."""
    if names:
        link.current().notes["jid"] = names.get("__jid__")
        loader.inject(at["folder"], **names)
    value = loader.function(**at)(*args, **kwargs)
    retcode = dunders.context.pop("retcode", 0)
    return {"value": value, "retcode": retcode if isinstance(retcode, int) else 1}


def state(
    at: At, args: List[Any], kwargs: Dict[str, Any], low: Dict[str, Any], test: bool, umask: Optional[int]
) -> Any:
    """Call a state, after its module's mod_init if that has not yet returned True in this job."""
    link.current().notes.update(low=low, test=test)
    loader.inject("states", __env__=low["__env__"])
    module = loader.load(at["folder"], at["path"]).module
    initialised = link.job.setdefault("initialised", set())
    before = None if umask is None else os.umask(umask)
    try:
        if at["path"] not in initialised and hasattr(module, "mod_init") and module.mod_init(low):
            initialised.add(at["path"])
        return loader.function(**at)(*args, **kwargs)
    finally:
        dunders.context.pop("retcode", None)
        if before is not None:
            os.umask(before)


def grains(at: At) -> Dict[str, Any]:
    """Call a function of a grains file, with the grains so far if it asks for them."""
    import inspect

    gather = loader.function(**at)
    offered = {"grains": dunders.grains.value, "proxy": dict}
    found = gather(**{name: offered[name]() for name in inspect.signature(gather).parameters if name in offered})
    return found if isinstance(found, dict) else {}


def validate_beacon(at: At, config: Any) -> Optional[str]:
    """Say what a beacon's own validate finds wrong with its settings."""
    validate = getattr(loader.load(at["folder"], at["path"]).module, "validate", None)
    verdict = validate(config) if validate else True
    valid, reason = verdict if isinstance(verdict, tuple) else (verdict, "its validate returned False")
    return None if valid else str(reason)


def renderer(at: At, data: Any, saltenv: str, sls: str, kwargs: Dict[str, Any]) -> Any:
    """Call a user's renderer. As in Salt, text goes in as a file, and may come out as one."""
    import io

    rendered = loader.function(**at)(io.StringIO(data) if isinstance(data, str) else data, saltenv, sls, **kwargs)
    return rendered.read() if hasattr(rendered, "read") else rendered
