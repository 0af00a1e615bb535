"""Loads the C kernel. setup.py puts it here, with its declarations for cffi."""

import sys
from pathlib import Path

from .declarations import ffi as ffi

_NAME = "kernel.dll" if sys.platform == "win32" else "kernel.so"
lib = ffi.dlopen(str(Path(__file__).with_name(_NAME)))
