"""Describes the extension module `pyem._native` to cffi. setup.py runs this."""

import sys
from pathlib import Path

from cffi import FFI

SOURCES = Path("csrc")
header = (SOURCES / "kernel.h").read_text().splitlines()

ffi = FFI()
ffi.cdef("\n".join(line for line in header if not line.startswith("#")))
ffi.set_source(
    "pyem._native",
    '#include "kernel.h"',
    sources=sorted(map(str, SOURCES.glob("*.c"))),
    depends=sorted(map(str, SOURCES.glob("*.h"))),
    include_dirs=[str(SOURCES)],
    libraries=[] if sys.platform == "win32" else ["m"],
    extra_compile_args=(
        ["/std:c11", "/O2", "/fp:precise"]
        if sys.platform == "win32"
        else ["-std=c11", "-O3", "-g0", "-ffp-contract=off", "-fno-math-errno"]
    ),
)
