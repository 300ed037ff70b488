"""Decorators."""

import functools

from natron.dunders import Function


def memoize(function: Function) -> Function:
    """Remember a function's results for the rest of the job."""
    from natron import link

    @functools.wraps(function)
    def remembering(*args: object, **kwargs: object) -> object:
        results, key = link.job.setdefault("memoized", {}), (function, repr(args), repr(sorted(kwargs.items())))
        if key not in results:
            results[key] = function(*args, **kwargs)
        return results[key]

    return remembering
