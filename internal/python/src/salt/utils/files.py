"""Open, lock and remove files."""

import contextlib
import os
import shutil
import tempfile
from typing import IO, Any, Iterator, Optional


def fopen(name: Any, mode: str = "r", *args: Any, **kwargs: Any) -> IO[Any]:
    """Open a file. Text is UTF-8 unless an encoding is given."""
    if "b" not in mode:
        kwargs.setdefault("encoding", "utf-8")
    return open(name, mode, *args, **kwargs)


@contextlib.contextmanager
def flopen(name: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Iterator[IO[Any]]:
    """Open a file under a lock, which is exclusive unless it is only read."""
    import fcntl

    with fopen(name, mode, *args, **kwargs) as file:
        fcntl.flock(file, fcntl.LOCK_EX if set(mode) & set("wax+") else fcntl.LOCK_SH)
        yield file


@contextlib.contextmanager
def set_umask(mask: Optional[int]) -> Iterator[None]:
    """Use a umask for a while."""
    before = None if mask is None else os.umask(mask)
    try:
        yield
    finally:
        if before is not None:
            os.umask(before)


def mkstemp(*args: Any, close_fd: bool = True, **kwargs: Any) -> Any:
    """Make a temporary file and return its path, or with close_fd=False its descriptor and path."""
    descriptor, path = tempfile.mkstemp(*args, **kwargs)
    if not close_fd:
        return descriptor, path
    os.close(descriptor)
    return path


def remove(path: str) -> None:
    """Remove a file if it is there."""
    with contextlib.suppress(FileNotFoundError):
        os.remove(path)


def safe_rm(path: str) -> None:
    """Remove a file if that can be done."""
    with contextlib.suppress(OSError):
        os.remove(path)


def rm_rf(path: str) -> None:
    """Remove a file, or a folder with all in it."""
    if os.path.isdir(path) and not os.path.islink(path):
        shutil.rmtree(path)
    else:
        os.remove(path)


def is_empty(path: str) -> bool:
    """Report whether a file is there and has no content."""
    return os.path.exists(path) and os.path.getsize(path) == 0


def normalize_mode(mode: object) -> Optional[str]:
    """Return a mode as four octal digits."""
    return None if mode is None else str(mode).strip("\"'").replace("0o", "").lstrip("0").zfill(4)
