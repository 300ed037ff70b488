"""Tell which system this is."""

import sys
from typing import Callable


def _is(name: str) -> Callable[[], bool]:
    return lambda: sys.platform.startswith(name)


is_linux = _is("linux")
is_windows = _is("win")
is_darwin = _is("darwin")
is_freebsd = _is("freebsd")
is_netbsd = _is("netbsd")
is_openbsd = _is("openbsd")
is_sunos = _is("sunos")
is_aix = _is("aix")


def is_proxy() -> bool:
    """Report whether this is a proxy minion."""
    from natron import dunders

    return "proxy" in dunders.opts
