"""Decorators."""

import functools
import sys
from typing import Callable, Optional, Union

from natron.dunders import Function


def depends(
    *needs: Union[str, bool], fallback_function: Optional[Function] = None
) -> Callable[[Function], Optional[Function]]:
    """Offer a function only if each need is True, or names something that its file has imported."""

    def decorate(function: Function) -> Optional[Function]:
        imported = vars(sys.modules[function.__module__])
        met = all(need in imported if isinstance(need, str) else need for need in needs)
        return function if met else fallback_function

    return decorate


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
