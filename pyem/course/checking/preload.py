"""What most submissions import, loaded once for a whole class."""

import os
from contextlib import suppress
from importlib import import_module

from .child import SETTINGS

os.environ.update(SETTINGS)
for name in "pyem.course.checking.replay", "matplotlib.pyplot", "scipy.stats", "pandas":
    with suppress(ImportError):
        import_module(name)
import_module("pyem.course.checking.problems").mild_cases(2)
