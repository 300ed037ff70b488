"""Convert text."""

from typing import Any, Optional, Union


def to_str(s: Any, encoding: Optional[str] = None, errors: str = "strict") -> str:
    if isinstance(s, (bytes, bytearray)):
        return s.decode(encoding or "utf-8", errors)
    if not isinstance(s, str):
        raise TypeError(f"expected text or bytes, not {type(s).__name__}")
    return s


to_unicode = to_str


def to_bytes(s: Any, encoding: Optional[str] = None, errors: str = "strict") -> bytes:
    return bytes(s) if isinstance(s, (bytes, bytearray)) else to_str(s).encode(encoding or "utf-8", errors)


def to_num(text: str) -> Union[int, float, str]:
    """Return the number that a text is, or else the text."""
    for kind in (int, float):
        try:
            return kind(text)
        except ValueError:
            continue
    return text


def to_none(text: object) -> object:
    """Return None for a blank text, or else the text."""
    return text if str(text).strip() else None


def is_quoted(value: object) -> str:
    """Return the quote around a text, or nothing."""
    return value[0] if isinstance(value, str) and value.startswith(("'", '"')) and value[0] == value[-1] else ""


def dequote(value: str) -> str:
    return value[1:-1] if is_quoted(value) else value
