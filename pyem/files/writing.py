"""Writing files safely, and formatting CSV.

`replacing` writes a file whole or not at all, so an error or Ctrl-C never leaves half
of one. `check_outputs` lets a command refuse a bad output path before it starts a long
fit. The CSV functions quote users' text, and keep a spreadsheet from running it as a
formula. This module needs only the standard library.
"""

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
# A number such as -1.5 starts as a formula does, but is harmless in a spreadsheet.
_SIGNED_NUMBER = r" *[+-][\d.,]+([eE][+-]?\d+)?"


@contextmanager
def replacing(path: AnyPath, mode: str = "w") -> Iterator[IO[Any]]:
    """Open a file that takes the place of `path` only once it is complete.

    `mode` is "w" for UTF-8 text or "wb" for bytes. The content goes to a temporary file
    in the same folder, which is renamed to `path` if the block ends without an error.
    An existing file's permissions are kept, and a read-only one raises PermissionError.
    A pipe, a device or a file that the shell has opened cannot be replaced, so it is
    written to directly.
    """
    text_options: dict[str, Any] = (
        {} if "b" in mode else {"encoding": "utf-8", "newline": ""}
    )
    if (stream := _as_stream(path)) is not None:
        # Opening a path with "w" would erase what has been written to it already.
        stream_mode = mode if isinstance(stream, int) else mode.replace("w", "a")
        with open(stream, stream_mode, **text_options) as file:
            yield file
        return
    _check_writable(path)
    target = Path(path).resolve()
    draft = target.with_name(f".pyem-{os.urandom(6).hex()}.tmp")
    try:
        with open(draft, mode, **text_options) as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        # Name the user's path in the error, and not the temporary file.
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        draft.unlink(missing_ok=True)


def _as_stream(path: AnyPath) -> int | AnyPath | None:
    """Return what to open if `path` must be written in place, or else None.

    If `path` is the same file as standard output or standard error, the result is a
    duplicate of that descriptor. For any other pipe, device or inherited descriptor, it
    is `path` itself.
    """
    if not os.path.exists(path):
        return None
    for descriptor, stream in (1, sys.stdout), (2, sys.stderr):
        with suppress(OSError):
            status = os.fstat(descriptor)
            # On Windows every pipe and device has the inode 0, so all would match.
            if status.st_ino and os.path.samestat(os.stat(path), status):
                stream.flush()
                return os.dup(descriptor)
    inherited = os.path.abspath(path).startswith(("/dev/fd/", "/proc/"))
    return path if inherited or not os.path.isfile(path) else None


def _check_writable(path: AnyPath) -> None:
    """Raise PermissionError if `path` is an existing read-only file.

    Renaming over a file needs no permission to write to it, so the operating system
    would not refuse.
    """
    with suppress(FileNotFoundError):
        mode = os.stat(path).st_mode
        if stat.S_ISREG(mode) and not (mode & 0o222 and os.access(path, os.W_OK)):
            raise PermissionError(errno.EACCES, "it is read-only", os.fspath(path))


def check_outputs(outputs: Iterable[AnyPath], inputs: Iterable[AnyPath]) -> None:
    """Refuse, before any work is done, outputs that cannot or must not be written.

    Raises ValueError if an output is a folder, lies in a folder that does not exist, is
    one of the `inputs`, or is named twice. Raises PermissionError if it is read-only.
    An input of "-" stands for standard input.
    """
    sources = [0 if path == "-" else path for path in inputs]  # 0 is standard input.
    input_stats = [os.stat(source) for source in sources if os.path.exists(source)]
    seen = set()
    for path in map(Path, outputs):
        if path.is_dir():
            raise ValueError(f"{path} is a folder; name a file")
        _check_writable(path)
        if not (path.exists() or path.resolve().parent.is_dir()):
            raise ValueError(f"{path}: there is no folder {path.parent}")
        if path.is_file() and any(
            os.path.samestat(path.stat(), s) for s in input_stats
        ):
            raise ValueError(f"{path} is an input, and will not be overwritten")
        if path.resolve() in seen:
            raise ValueError(f"{path} is named for two outputs")
        seen.add(path.resolve())


def csv_cell(value: object) -> str:
    """Return a value as a CSV cell, quoted if need be.

    Text that a spreadsheet would run as a formula gets an apostrophe in front.
    """
    text = str(value)
    if re.match(r"\s*[=+\-@]|[\t\r]", text) and not re.fullmatch(_SIGNED_NUMBER, text):
        text = "'" + text
    # Also quote what a reader could take for another delimiter, or for a comment.
    if re.search(r'[",;\t\r\n]|^[#%]', text):
        return '"' + text.replace('"', '""') + '"'
    return text


def csv_line(cells: Iterable[object]) -> str:
    """Return one line of CSV, with its line break. Floats keep all their digits."""
    return ",".join(repr(c) if type(c) is float else csv_cell(c) for c in cells) + "\n"


def csv_text(cells: Any, digits: int) -> str:
    """Format an (n, d) array as n lines of CSV, to `digits` significant digits."""
    line = ",".join([f"%.{digits}g"] * cells.shape[1]) + "\n"
    template = line * len(cells)
    return template % tuple(cells.ravel().tolist())


def write_csv(
    path: AnyPath, header: list[str], rows: Iterable[Iterable[object]]
) -> None:
    """Write a header and rows of any values as a CSV file, whole or not at all."""
    with replacing(path) as file:
        file.write(csv_line(header))
        file.writelines(map(csv_line, rows))
