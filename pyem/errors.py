"""The warnings and errors that a program may catch, and helpers for raising them.

pyem does not import scikit-learn, but code written for it catches or filters that
library's classes, such as its `ConvergenceWarning`. `compatible` makes pyem's class of
the same name count as both. `warn` uses it, and also points each warning at the user's
own line of code. Bad input raises built-in errors such as ValueError.
"""

import inspect
import sys
import warnings
from functools import cache
from typing import Any

# The message and category of a warning that is held back until a fit is complete.
PendingWarning = tuple[str, type[Warning]]


class FitWarning(UserWarning):
    """A fit finished, with something that its user should know."""


class ConvergenceWarning(FitWarning):
    """A fit reached its limit of iterations before it converged."""


class NotFittedError(ValueError, AttributeError):
    """An estimator was used before `fit`."""


class DataConversionWarning(UserWarning):
    """Labels came as a column, and were flattened."""


def listed(names: list[str], count: int | None = None) -> str:
    """Join up to 20 names for a message, and say how many more there are.

    `count` is the total, if `names` holds only the first few.
    """
    count = count or len(names)
    more = f" and {count - 20:,} more" if count > 20 else ""
    return ", ".join(names[:20]) + more


def compatible(ours: type) -> Any:
    """Return the class to raise or warn with, in place of `ours`.

    If the program has imported scikit-learn, and that has an exception of the same
    name, the result is a subclass of both. Otherwise it is `ours` itself.
    """
    theirs = getattr(sys.modules.get("sklearn.exceptions"), ours.__name__, None)
    return _subclass_of_both(ours, theirs) if theirs else ours


@cache
def _subclass_of_both(ours: type, theirs: type) -> type:
    # The new class cannot be imported by name, so pickle could not send its instances
    # back from a worker process. They are pickled as plain `ours` instead.
    members = {"__module__": __name__, "__reduce__": lambda self: (ours, self.args)}
    return type(ours.__name__, (ours, theirs), members)


def warn(message: str, category: type[Warning] = FitWarning) -> None:
    """Issue a warning, attributed to the nearest calling code outside pyem."""
    level = 1
    frame = inspect.currentframe()
    while (
        frame
        and frame.f_back
        and frame.f_globals.get("__name__", "").startswith("pyem.")
    ):
        level += 1
        frame = frame.f_back
    warnings.warn(message, compatible(category), stacklevel=level)
