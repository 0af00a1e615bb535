"""Keeps the start of what a student's program prints, to show with a failure.

A program may print without end, so only the first `ROOM` bytes are kept. They are held
in a memory-mapped file, which lets the parent process read them even after the child
has crashed or been killed.
"""

import io
import mmap
from pathlib import Path

ROOM = 1000  # bytes


class Prints(io.TextIOWrapper):
    """A stream that stands in for stdout, and keeps the first output since `reset`.

    With a `path`, the output is kept in that file, and so outlives the process. `str`
    gives it as a paragraph for a report.
    """

    def __init__(self, path: Path | None = None) -> None:
        self.start = _Start(path)
        super().__init__(self.start, "utf-8", "replace", "\n", write_through=True)

    def reset(self) -> None:
        self.start.memory[:] = bytes(ROOM)
        self.start.memory.seek(0)

    def __str__(self) -> str:
        return shown(self.start.memory[:])


def shown(start: bytes) -> str:
    """Format the kept bytes for a report, in at most 12 lines. No output gives "".

    The bytes are padded with zeros, so any other last byte means that the room ran out.
    """
    lines = start.rstrip(b"\0").decode(errors="ignore").splitlines()
    more = ["... (cut short)"] * (len(lines) > 12 or start[-1:] not in (b"", b"\0"))
    return "\n  ".join(["Your program printed:", *lines[:12], *more]) if lines else ""


class _Start(io.RawIOBase):
    """A binary stream that keeps the first `ROOM` bytes, and drops the rest."""

    name = "<stdout>"

    def __init__(self, path: Path | None) -> None:
        if path is None:
            self.memory = mmap.mmap(-1, ROOM)
            return
        with open(path, "w+b") as file:
            file.truncate(ROOM)
            self.memory = mmap.mmap(file.fileno(), ROOM)

    def writable(self) -> bool:
        return True

    def write(self, data: bytes) -> int:  # type: ignore[override]
        self.memory.write(data[: ROOM - self.memory.tell()])
        return len(data)

    def fileno(self) -> int:
        return 2
