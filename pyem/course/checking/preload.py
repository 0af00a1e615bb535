"""Imports what most submissions need, once for a whole class.

`grading.many` has the fork server import this module. Each student's process is forked
from that server, so it starts with the checker, the usual libraries and the test inputs
for two dimensions already in memory.
"""

import os
from contextlib import suppress
from importlib import import_module

from .child import SETTINGS

os.environ.update(SETTINGS)
for name in "pyem.course.checking.replay", "matplotlib.pyplot", "scipy.stats", "pandas":
    with suppress(ImportError):
        import_module(name)
import_module("pyem.course.checking.problems").mild_cases(2)
