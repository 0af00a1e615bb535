"""Builds csrc/ into pyem/_kernel: a plain shared library for each instruction set.

It uses none of Python's headers, so it needs no python-dev package, and one wheel
serves every Python, free-threaded too. CC and CFLAGS are respected.
"""

import os
import platform
import shlex
import subprocess
import sys
import sysconfig
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_ext import build_ext

SOURCES = sorted(path.as_posix() for path in Path("csrc").glob("*.c"))
FLAGS = ["-std=c11", "-O3", "-g0", "-ffp-contract=off", "-fno-math-errno"]
LINK = ["-shared", "-fPIC", "-lm"]
ANYWHERE: dict[str, list[str]] = {"baseline": []}
X86 = {
    "avx2": ["-mavx2", "-mfma"],
    "avx512": ["-mavx512f", "-mavx512dq", "-mavx512vl", "-mfma"],
}
WINDOWS = sys.platform == "win32"
FAMILIES = {"amd64": "x86_64", "arm64": "aarch64", "win32": "x86"}  # as Zig names them


@cache
def own_compiler() -> list[str] | None:
    """The machine's compiler, if it can build a library.

    On Windows only CC counts: MSVC has no vector types, and GCC misaligns them there.
    """
    for name in os.environ.get("CC"), *(() if WINDOWS else ("cc", "gcc", "clang")):
        with tempfile.TemporaryDirectory() as folder, suppress(OSError):
            command = shlex.split(name or "", posix=not WINDOWS)
            trial = [*command, "csrc/cpu.c", *LINK, "-o", f"{folder}/trial"]
            if command and not subprocess.run(trial, capture_output=True).returncode:
                return command
    return None


def zig() -> list[str]:
    """Clang, from the package ziglang. With no target, it would build for this CPU."""
    # Windows on Arm runs Pythons for x86 too, so ask Python there.
    machine = sysconfig.get_platform() if WINDOWS else platform.machine()
    family = FAMILIES.get(machine.removeprefix("win-"), machine)
    linux = "linux-gnu.2.17" if platform.libc_ver()[0] == "glibc" else "linux-musl"
    system = {"win32": "windows-gnu", "darwin": "macos"}.get(sys.platform, linux)
    return [sys.executable, "-m", "ziglang", "cc", "-s", f"--target={family}-{system}"]


class BuildKernel(build_ext):
    def run(self) -> None:
        from cffi import FFI

        folder = Path("." if self.inplace else self.build_lib, "pyem", "_kernel")
        folder.mkdir(parents=True, exist_ok=True)
        command = [*(own_compiler() or zig()), *FLAGS]
        command += shlex.split(os.environ.get("CFLAGS", ""))
        macros = subprocess.check_output([*command, "-dM", "-E", "csrc/cpu.c"])
        builds = ANYWHERE | (X86 if b"__x86_64__" in macros else {})

        def build(name: str) -> None:
            target = folder / f"{name}.{'dll' if WINDOWS else 'so'}"
            with tempfile.TemporaryDirectory() as scratch:  # Linkers leave other files.
                built = os.path.join(scratch, target.name)
                self.spawn([*command, *builds[name], *SOURCES, *LINK, "-o", built])
                target.unlink(missing_ok=True)  # A program may have it mapped.
                self.copy_file(built, str(target))

        list(ThreadPoolExecutor().map(build, builds))

        header = Path("csrc/kernel.h").read_text().splitlines()
        ffi = FFI()
        ffi.cdef("\n".join(line for line in header if not line.startswith("#")))
        ffi.set_source("declarations", None)
        ffi.emit_python_code(str(folder / "declarations.py"))


class Wheel(bdist_wheel):
    def get_tag(self) -> tuple[str, str, str]:
        return "py3", "none", super().get_tag()[2]


setup(
    ext_modules=[Extension("pyem._kernel.baseline", SOURCES)],
    cmdclass={"build_ext": BuildKernel, "bdist_wheel": Wheel},
    setup_requires=[] if own_compiler() else ["ziglang==0.17.*"],
)
