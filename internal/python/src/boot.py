"""The first code that a process runs. It makes the embedded source importable, ahead of any Salt that is installed."""

import sys

if sys.version_info[:2] < (3, 6):
    sys.exit("this needs Python 3.6 or later, and found " + sys.version.split()[0])

from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType


class Package(ModuleType):
    """A package whose modules need no import of their own. Under Salt, something has always imported them."""

    def __getattr__(self, name: str) -> ModuleType:
        if self.__name__.replace(".", "/") + "/" + name in importer.stems:
            return import_module(self.__name__ + "." + name)
        raise AttributeError("natron does not provide '" + self.__name__ + "." + name + "'")


class Importer:
    """Finds and loads the packages natron and salt."""

    def __init__(self, bundle: str) -> None:
        parts = bundle.split("\0")
        self.sources = dict(zip(parts[::2], parts[1::2]))
        self.stems = {path[: -len(".py")].replace("/__init__", ""): path for path in self.sources}

    def find_spec(self, name: str, path: object = None, target: object = None) -> "ModuleSpec | None":
        if name.partition(".")[0] not in ("natron", "salt"):
            return None
        origin = self.stems.get(name.replace(".", "/"))
        if origin is None:
            raise ModuleNotFoundError("natron does not provide the module '" + name + "'", name=name)
        return ModuleSpec(name, self, origin=origin, is_package=origin.endswith("/__init__.py"))  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return (ModuleType if spec.submodule_search_locations is None else Package)(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        origin = self.stems[module.__name__.replace(".", "/")]
        exec(compile(self.sources[origin], "<" + origin + ">", "exec"), vars(module))


requests = globals()["natron"]  # the command line opened it
importer = Importer(requests.read(int.from_bytes(requests.read(4), "big")).decode())
sys.meta_path.insert(0, importer)
import_module("natron.link").serve(requests)
