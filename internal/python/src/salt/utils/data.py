"""Look into data."""

from typing import Any, Dict, Mapping, Optional

from natron import link


def traverse_dict_and_list(data: object, key: str, default: object = None, delimiter: str = ":") -> Any:
    """Follow a path such as "a:b:0"."""
    found = link.ask("traverse", data=data, key=key, delimiter=delimiter)
    return found[0] if found else default


traverse_dict = traverse_dict_and_list


def is_true(value: object = None) -> bool:
    """Report whether a value is a positive number, the word true, or else true to Python."""
    try:
        return float(value) > 0  # type: ignore[arg-type]
    except (TypeError, ValueError):
        return value.lower() == "true" if isinstance(value, str) else bool(value)


def compare_dicts(old: Optional[Mapping[Any, Any]] = None, new: Optional[Mapping[Any, Any]] = None) -> Dict[Any, Any]:
    """Return the differences in the form of a state's changes."""
    old, new = old or {}, new or {}
    return {
        key: {"old": old.get(key, ""), "new": new.get(key, "")}
        for key in {**old, **new}
        if key not in old or key not in new or old[key] != new[key]
    }
