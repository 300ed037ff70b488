"""The py renderer, and what pydsl and pyobjects share with it."""

from typing import Any, Dict

from natron import dunders, loader
from salt.exceptions import SaltRenderError


def scope(file: str, saltenv: str, sls: str, variables: Dict[str, Any]) -> Dict[str, Any]:
    """Return the globals of an SLS file or a template."""
    loader.extend_path()
    names = dict(dunders.for_folder("renderers"), __name__=sls or "template", __file__=file)
    if "pillar" in variables:
        names["__pillar__"] = variables["pillar"]
    return {**names, "__env__": saltenv, "__sls__": sls, **variables}


def execute(text: str, file: str, names: Dict[str, Any]) -> Dict[str, Any]:
    """Run a file's text in these globals, and return them."""
    exec(compile(text, file, "exec"), names)
    return names


def render(text: str, file: str, saltenv: str, sls: str, variables: Dict[str, Any]) -> Any:
    """Return what the file's run() returns."""
    given = scope(file, saltenv, sls, variables)
    plain = {name: given[f"__{name}__"] for name in ("salt", "grains", "pillar", "opts")}
    names = execute(text, file, {**plain, "saltenv": saltenv, "sls": sls, "context": variables, **given})
    if "run" not in names:
        raise SaltRenderError("a file for the py renderer must define run()")
    # Salt sets these after the file's imports, so `import salt.utils.json` does not hide salt['cmd.run'].
    if not isinstance(names["salt"], dunders.Functions):
        names["salt"] = _SaltAndPackage(names["salt"])
    return names["run"]()


class _SaltAndPackage(dunders.Functions):
    def __init__(self, package: object) -> None:
        super().__init__("modules")
        self._package = package

    def __getattr__(self, name: str) -> Any:
        return getattr(self._package, name, None) or super().__getattr__(name)
