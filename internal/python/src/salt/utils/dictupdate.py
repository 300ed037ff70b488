"""Merge dicts."""

import copy
from typing import Any, Mapping, MutableMapping

from natron import dunders

Data = MutableMapping[Any, Any]


def update(dest: Data, upd: Mapping[Any, Any], recursive_update: bool = True, merge_lists: bool = False) -> Data:
    """Merge upd into dest, in place, and return dest."""
    for key, new in upd.items():
        old = dest.get(key) if recursive_update else None
        if isinstance(old, MutableMapping) and isinstance(new, Mapping):
            update(old, new, merge_lists=merge_lists)
        elif merge_lists and isinstance(old, list) and isinstance(new, list):
            dest[key] = old + [item for item in new if item not in old]
        else:
            dest[key] = new
    return dest


def merge_recurse(obj_a: Data, obj_b: Data, merge_lists: bool = False) -> Data:
    return update(copy.deepcopy(obj_a), obj_b, merge_lists=merge_lists)


def merge(obj_a: Data, obj_b: Data, strategy: str = "smart", renderer: str = "yaml", merge_lists: bool = False) -> Any:
    """Return a merged copy."""
    if strategy in ("smart", "recurse"):
        return merge_recurse(obj_a, obj_b, merge_lists)
    return dunders.salt["slsutil.merge"](obj_a, obj_b, strategy=strategy, merge_lists=merge_lists)


def set_dict_key_value(in_dict: Data, keys: str, value: object, delimiter: str = ":") -> Data:
    """Store a value at a path such as "a:b", in place, and return the dict."""
    *path, last = keys.split(delimiter)
    inner = in_dict
    for key in path:
        if not isinstance(inner.get(key), MutableMapping):
            inner[key] = {}
        inner = inner[key]
    inner[last] = value
    return in_dict
