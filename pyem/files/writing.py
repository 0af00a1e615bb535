"""Writing files safely: whole or not at all, and with users' text kept as text."""

import errno
import os
import re
import shutil
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

AnyPath = str | os.PathLike[str]
_SIGNED = r" *[+-][\d.,]+([eE][+-]?\d+)?"


@contextmanager
def replacing(path: AnyPath, mode: str = "w") -> Iterator[IO[Any]]:
    """A file that takes the place of `path` only once it is complete."""
    text: dict[str, Any] = {} if "b" in mode else {"encoding": "utf-8", "newline": ""}
    if (stream := _stream(path)) is not None:
        with open(
            stream, mode if isinstance(stream, int) else mode.replace("w", "a"), **text
        ) as file:
            yield file
        return
    _check_writable(path)
    target = Path(path).resolve()
    draft = target.with_name(f".pyem-{os.urandom(6).hex()}.tmp")
    try:
        with open(draft, mode, **text) as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        draft.unlink(missing_ok=True)


def _stream(path: AnyPath) -> int | AnyPath | None:
    """What to open, for a pipe, a device or a file that a shell has opened for us."""
    if not os.path.exists(path):
        return None
    for number, stream in (1, sys.stdout), (2, sys.stderr):
        with suppress(OSError):
            # On Windows, every pipe and device has the inode 0.
            if (own := os.fstat(number)).st_ino and os.path.samestat(
                os.stat(path), own
            ):
                stream.flush()
                return os.dup(number)
    inherited = os.path.abspath(path).startswith(("/dev/fd/", "/proc/"))
    return path if inherited or not os.path.isfile(path) else None


def _check_writable(path: AnyPath) -> None:
    """Replacing a file needs no right to write to it, so that is checked here."""
    with suppress(FileNotFoundError):
        mode = os.stat(path).st_mode
        if stat.S_ISREG(mode) and not (mode & 0o222 and os.access(path, os.W_OK)):
            raise PermissionError(errno.EACCES, "it is read-only", os.fspath(path))


def check_outputs(outputs: Iterable[AnyPath], inputs: Iterable[AnyPath]) -> None:
    """Refuse, before any work is done, outputs that cannot or must not be written."""
    sources = [0 if path == "-" else path for path in inputs]  # 0 is standard input.
    taken = [os.stat(source) for source in sources if os.path.exists(source)]
    seen = set()
    for path in map(Path, outputs):
        if path.is_dir():
            raise ValueError(f"{path} is a folder; name a file")
        _check_writable(path)
        if not (path.exists() or path.resolve().parent.is_dir()):
            raise ValueError(f"{path}: there is no folder {path.parent}")
        if path.is_file() and any(os.path.samestat(path.stat(), s) for s in taken):
            raise ValueError(f"{path} is an input, and will not be overwritten")
        if path.resolve() in seen:
            raise ValueError(f"{path} is named for two outputs")
        seen.add(path.resolve())


def csv_cell(value: object) -> str:
    """Quoted if need be, and never a formula to a spreadsheet."""
    text = str(value)
    if re.match(r"\s*[=+\-@]|[\t\r]", text) and not re.fullmatch(_SIGNED, text):
        text = "'" + text
    return (
        '"' + text.replace('"', '""') + '"'
        if re.search(r'[",;\t\r\n]|^[#%]', text)
        else text
    )


def csv_line(cells: Iterable[object]) -> str:
    return ",".join(repr(c) if type(c) is float else csv_cell(c) for c in cells) + "\n"


def csv_text(cells: Any, digits: int) -> str:
    """A line for each row of an array of numbers."""
    line = ",".join([f"%.{digits}g"] * cells.shape[1]) + "\n"
    return line * len(cells) % tuple(cells.ravel().tolist())


def write_csv(
    path: AnyPath, header: list[str], rows: Iterable[Iterable[object]]
) -> None:
    with replacing(path) as file:
        file.write(csv_line(header))
        file.writelines(map(csv_line, rows))
