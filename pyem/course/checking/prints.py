"""What a student's program prints, cut short."""

import io
import mmap
from pathlib import Path

ROOM = 1000  # bytes


class Prints(io.TextIOWrapper):
    """The start of the output since `reset`. With a file, that outlives the process."""

    def __init__(self, path: Path | None = None) -> None:
        self.start = _Start(path)
        super().__init__(self.start, "utf-8", "replace", "\n", write_through=True)

    def reset(self) -> None:
        self.start.memory[:] = bytes(ROOM)
        self.start.memory.seek(0)

    def __str__(self) -> str:
        return shown(self.start.memory[:])


def shown(start: bytes) -> str:
    lines = start.rstrip(b"\0").decode(errors="ignore").splitlines()
    more = ["... (cut short)"] * (len(lines) > 12 or start[-1:] not in (b"", b"\0"))
    return "\n  ".join(["Your program printed:", *lines[:12], *more]) if lines else ""


class _Start(io.RawIOBase):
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
