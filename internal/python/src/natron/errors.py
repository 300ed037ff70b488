"""Exceptions on their way to the daemon and back."""

import os
import traceback
from collections import deque
from typing import Any, Deque, Dict, Tuple

import salt.exceptions

# The latest that went to the daemon, in case they come back through a built-in function.
_sent: Deque[Tuple[str, BaseException]] = deque(maxlen=16)
_LIBRARY = os.path.dirname(os.__file__) + os.sep


def describe(error: BaseException) -> Dict[str, Any]:
    """Give the fields of the daemon's python.Error."""
    places = [
        (frame.f_code.co_filename, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if not frame.f_code.co_filename.startswith(("<", _LIBRARY))
    ]
    message = str(error)
    if isinstance(error, SyntaxError) and error.filename and not error.filename.startswith("<"):
        places.append((error.filename, error.lineno or 0))
        message = error.msg
    file, line = places.pop() if places else ("", 0)
    token = f"{os.getpid()}-{id(error)}"
    _sent.append((token, error))
    return {
        "class": type(error).__name__,
        "message": message,
        "deliberate": isinstance(error, salt.exceptions.SaltException) and bool(message),
        "file": file,
        "line": line,
        "stack": [f"{file}, line {line}" for file, line in reversed(places[-8:])],
        "token": token,
    }


def revive(fields: Dict[str, Any]) -> BaseException:
    """Make the exception that an error of the daemon stands for."""
    for token, error in list(_sent):
        if token == fields["token"]:
            return error
    kind = getattr(salt.exceptions, fields["class"], salt.exceptions.CommandExecutionError)
    made: BaseException = kind(fields["message"])
    return made
