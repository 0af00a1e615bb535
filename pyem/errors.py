"""Warnings and errors: the types that a program may catch, and how they are told."""

import inspect
import sys
import warnings
from functools import cache
from typing import Any

Concern = tuple[str, type[Warning]]  # a warning, held back until a fit is complete


class FitWarning(UserWarning):
    """A fit finished, with something that its user should know."""


class ConvergenceWarning(FitWarning):
    """The iterations ran out first."""


class NotFittedError(ValueError, AttributeError):
    """An estimator was used before `fit`."""


class DataConversionWarning(UserWarning):
    """Labels came as a column, and were flattened."""


def listed(names: list[str], count: int | None = None) -> str:
    """The first 20 of them all, or of `count`, for a message."""
    count = count or len(names)
    more = f" and {count - 20:,} more" if count > 20 else ""
    return ", ".join(names[:20]) + more


def compatible(ours: type) -> Any:
    """`ours`, and also scikit-learn's class of that name in a program that uses it."""
    theirs = getattr(sys.modules.get("sklearn.exceptions"), ours.__name__, None)
    return _both(ours, theirs) if theirs else ours


@cache
def _both(ours: type, theirs: type) -> type:
    # The class has no importable name, so a worker process sends back plain `ours`.
    members = {"__module__": __name__, "__reduce__": lambda self: (ours, self.args)}
    return type(ours.__name__, (ours, theirs), members)


def warn(message: str, category: type[Warning] = FitWarning) -> None:
    """Warn at the first caller outside pyem."""
    level, frame = 1, inspect.currentframe()
    while (
        frame
        and frame.f_back
        and frame.f_globals.get("__name__", "").startswith("pyem.")
    ):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, compatible(category), stacklevel=level)
