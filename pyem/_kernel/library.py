"""Loads the C kernel.

setup.py puts a build of it here for each instruction set, and a module of declarations
for cffi. `lib` is the fastest build that this processor can run. Other modules look it
up here at each call, so that the tests can put any build in its place.
"""

import sys
from functools import cache
from pathlib import Path
from typing import Any


@cache
def build(instruction_set: str) -> Any:
    """Return the library that was compiled for this instruction set."""
    suffix = ".dll" if sys.platform == "win32" else ".so"
    return ffi.dlopen(str(Path(__file__).with_name(instruction_set + suffix)))


try:
    from .declarations import ffi as ffi

    _USABLE = build("baseline").pyem_instruction_sets()
except (ImportError, OSError) as error:
    raise ImportError(
        "pyem's C kernel is not built. In the project's folder, run: pip install -e ."
    ) from error

INSTRUCTION_SETS = ["baseline", "avx2", "avx512"][:_USABLE]  # The last is the fastest.
lib = build(INSTRUCTION_SETS[-1])
