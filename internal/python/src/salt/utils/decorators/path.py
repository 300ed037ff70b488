"""Decorators that ask for a program."""

import functools
from typing import Callable

import salt.utils.path
from natron.dunders import Function
from salt.exceptions import CommandNotFoundError


def which(exe: str) -> Callable[[Function], Function]:
    """Make a function fail if a program is not installed."""

    def decorate(function: Function) -> Function:
        @functools.wraps(function)
        def checked(*args: object, **kwargs: object) -> object:
            if not salt.utils.path.which(exe):
                raise CommandNotFoundError(f"'{exe}' is not installed")
            return function(*args, **kwargs)

        return checked

    return decorate
