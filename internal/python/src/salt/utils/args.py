"""Handle a function's arguments."""

import shlex
from typing import Any, Dict, Iterable

from salt.exceptions import SaltInvocationError

shlex_split = shlex.split


def clean_kwargs(**kwargs: Any) -> Dict[str, Any]:
    """Leave out __pub_jid and its kin."""
    return {key: value for key, value in kwargs.items() if not key.startswith("__")}


def invalid_kwargs(invalid: Iterable[str]) -> None:
    """Refuse these keywords."""
    raise SaltInvocationError("unknown arguments: " + ", ".join(invalid))
