"""Find programs, and work with paths."""

import os
import shutil
from typing import Iterable, Optional

# PATH is short under cron and some init systems.
_SYSTEM_PATH = "/sbin:/bin:/usr/sbin:/usr/bin:/usr/local/sbin:/usr/local/bin"

islink, readlink, os_walk = os.path.islink, os.readlink, os.walk


def which(exe: Optional[str] = None) -> Optional[str]:
    """Return the path of a program, or None."""
    return (shutil.which(exe) or shutil.which(exe, path=_SYSTEM_PATH)) if exe else None


def which_bin(exes: Iterable[str]) -> Optional[str]:
    """Return the path of the first of these programs that is installed, or None."""
    return next(filter(None, map(which, exes)), None)


def join(first: str, *parts: str) -> str:
    """Join parts of a path. A later one that begins with a slash does not replace the earlier."""
    return os.path.normpath(os.path.join(first, *(part.lstrip(os.sep) for part in parts)))
