"""JSON, which also takes __grains__ and its kin, and leaves text outside ASCII as it is."""

import json
from typing import IO, Any, Mapping

load, loads = json.load, json.loads


def _plain(value: object) -> object:
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"an object of the class {type(value).__name__} cannot be written as JSON")


def dumps(obj: object, **options: Any) -> str:
    return json.dumps(obj, **{"ensure_ascii": False, "default": _plain, **options})


def dump(obj: object, fp: IO[str], **options: Any) -> None:
    fp.write(dumps(obj, **options))
