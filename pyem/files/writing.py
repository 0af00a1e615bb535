"""Writing files safely: whole or not at all, and with users' text kept as text."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

AnyPath = str | os.PathLike[str]


@contextmanager
def replacing(path: AnyPath, mode: str = "w") -> Iterator[IO[Any]]:
    """A file that takes the place of `path` only once it is complete."""
    text: dict[str, Any] = {} if "b" in mode else {"encoding": "utf-8", "newline": ""}
    if os.path.exists(path) and not os.path.isfile(path):  # a pipe or a device
        with open(path, mode, **text) as file:
            yield file
        return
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


def check_outputs(outputs: Iterable[AnyPath], inputs: Iterable[AnyPath]) -> None:
    """Refuse, before any work is done, outputs that cannot or must not be written."""
    sources = [0 if path == "-" else path for path in inputs]  # 0 is standard input.
    taken = [os.stat(source) for source in sources if os.path.exists(source)]
    seen = set()
    for path in map(Path, outputs):
        if path.is_dir():
            raise ValueError(f"{path} is a folder; name a file")
        if not path.resolve().parent.is_dir():
            raise ValueError(f"{path}: there is no folder {path.parent}")
        if path.is_file() and any(os.path.samestat(path.stat(), s) for s in taken):
            raise ValueError(f"{path} is an input, and will not be overwritten")
        if path.resolve() in seen:
            raise ValueError(f"{path} is named for two outputs")
        seen.add(path.resolve())


def csv_cell(value: object) -> str:
    """Quoted if need be, and never a formula to a spreadsheet."""
    text = str(value)
    if re.match(r"\s*[=+\-@]|[\t\r]", text) and not re.fullmatch(r"[+-][\d.]+", text):
        text = "'" + text
    return (
        '"' + text.replace('"', '""') + '"'
        if re.search(r'[",;\t\r\n]|^[#%]', text)
        else text
    )


def csv_line(cells: Iterable[object]) -> str:
    return ",".join(repr(c) if type(c) is float else csv_cell(c) for c in cells) + "\n"
