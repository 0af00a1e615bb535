"""A whole fit: a look at the data, the starts, the judge and the finish."""

from .result import Iteration

__all__ = ["Iteration"]
