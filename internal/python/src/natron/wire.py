"""The part of msgpack that natron's values need. The standard library has no format that keeps bytes and int keys."""

from collections.abc import Iterable, Mapping
from struct import Struct
from typing import Any, Tuple

_MAX_SIZE = 256 << 20
_MAX_DEPTH = 900
_SIZED, _INT, _UINT, _FLOAT = (Struct(layout).pack for layout in (">BI", ">Bq", ">BQ", ">Bd"))
_CONSTANTS = {0xC0: None, 0xC2: False, 0xC3: True}
# From 0xC4 on: what follows the first byte, and whether that is the value itself or the size of some kind.
_LAYOUTS = {
    first + i: (kind, Struct(">" + layout))
    for first, kind, layouts in (
        (0xC4, "bytes", "BHI"),
        (0xCA, "number", "fdBHIQbhiq"),
        (0xD9, "text", "BHI"),
        (0xDC, "list", "HI"),
        (0xDE, "dict", "HI"),
    )
    for i, layout in enumerate(layouts)
}


def pack(value: object) -> bytearray:
    """Encode a value. As in Salt, sets and other iterables become lists, and times and exceptions text."""
    out = bytearray()
    _pack(out, value, 0)
    return out


def _pack(out: bytearray, value: object, depth: int) -> None:
    if isinstance(value, str):
        raw = value.encode("utf-8", "surrogateescape")
        out += _SIZED(0xDB, len(raw)) + raw
    elif value is None or isinstance(value, bool):
        out.append(0xC0 if value is None else 0xC2 + value)
    elif isinstance(value, int) and -(1 << 63) <= value < 1 << 64:
        out += _INT(0xD3, value) if value < 0 else _UINT(0xCF, value)
    elif isinstance(value, float):
        out += _FLOAT(0xCB, value)
    elif isinstance(value, (bytes, bytearray)):
        out += _SIZED(0xC6, len(value)) + value
    elif depth > _MAX_DEPTH:
        raise ValueError("data is nested too deeply, or contains itself")
    elif isinstance(value, Mapping):
        out += _SIZED(0xDF, len(value))
        for key, item in value.items():
            _pack(out, key, depth + 1)
            _pack(out, item, depth + 1)
    elif isinstance(value, Iterable):
        items = list(value)
        out += _SIZED(0xDD, len(items))
        for item in items:
            _pack(out, item, depth + 1)
    else:
        _pack(out, _as_text(value), depth)
    if len(out) > _MAX_SIZE:
        raise ValueError("the data is larger than the limit of 256 MiB")


def _as_text(value: object) -> str:
    if isinstance(value, (int, BaseException)):
        return str(value)
    if hasattr(value, "isoformat"):
        return str(value.isoformat())
    raise TypeError(f"an object of the class {type(value).__name__} cannot be passed to natron")


def unpack(data: bytes, at: int = 0) -> Tuple[Any, int]:
    """Decode the value at an offset, and return the offset after it."""
    code = data[at]
    at += 1
    if 0xA0 <= code < 0xC0:
        kind, size = "text", code - 0xA0
    elif code < 0x80 or code >= 0xE0:
        return (code if code < 0x80 else code - 0x100), at
    elif code < 0xA0:
        kind, size = "dict" if code < 0x90 else "list", code & 0x0F
    elif code in _CONSTANTS:
        return _CONSTANTS[code], at
    else:
        kind, layout = _LAYOUTS[code]
        (size,) = layout.unpack_from(data, at)
        at += layout.size
    if kind == "text":
        return data[at : at + size].decode("utf-8", "surrogateescape"), at + size
    if kind == "number":
        return size, at
    if kind == "bytes":
        return data[at : at + size], at + size
    items = []
    for _ in range(size if kind == "list" else 2 * size):
        item, at = unpack(data, at)
        items.append(item)
    if kind == "list":
        return items, at
    return {tuple(key) if isinstance(key, list) else key: item for key, item in zip(items[::2], items[1::2])}, at
