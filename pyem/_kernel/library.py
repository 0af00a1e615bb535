"""Loads the C kernel. setup.py puts its builds here, with its declarations for cffi."""

import sys
from functools import cache
from pathlib import Path
from typing import Any

from .declarations import ffi as ffi


@cache
def build(instruction_set: str) -> Any:
    suffix = ".dll" if sys.platform == "win32" else ".so"
    return ffi.dlopen(str(Path(__file__).with_name(instruction_set + suffix)))


# Those that this processor can run. The last is the fastest.
_USABLE = build("baseline").pyem_instruction_sets()
INSTRUCTION_SETS = ["baseline", "avx2", "avx512"][:_USABLE]
lib = build(INSTRUCTION_SETS[-1])
