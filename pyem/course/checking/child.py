"""What runs in a submission's own process: the limits, the loading and the checks."""

import faulthandler
import os
import sys
import threading
import warnings
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple, TextIO

from . import source
from .prints import Prints
from .results import FAIL, LOADING, PASS, Result

MEMORY, FILE_SIZE = 2 * 2**30, 100 * 2**20  # bytes
SETTINGS = {"MPLBACKEND": "Agg", "OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}


class Job(NamedTuple):
    files: list[Path]
    dims: int
    seconds: float
    folder: Path  # to run in
    scratch: Path  # for `stack` and `prints`, which outlive a crash
    done: dict[str, Any]  # by earlier processes
    replay: (
        tuple[Any, int] | None
    )  # a start and iterations, to run in place of the checks


def work(job: Job, pipe: Any) -> None:
    """Sends each part's name as it begins, and then its Result. None ends them."""
    os.environ.update(SETTINGS)
    from .parts import ORDER, Submission
    from .replay import replay

    prints, stack = Prints(job.scratch / "prints"), open(job.scratch / "stack", "w")  # noqa: SIM115
    _confine(job.folder, prints)
    _watch(job.seconds, stack)
    pipe.send(LOADING)
    modules, result, usable = _load(job.files, prints)
    pipe.send(result)
    if usable:
        submission = Submission(map(vars, modules), job.dims, prints)
        if job.replay and "em_step" not in job.done:
            pipe.send("em_step")
            pipe.send(replay(submission, *job.replay))
        for part in () if job.replay else ORDER:
            if part not in job.done:
                prints.reset()
                pipe.send(part)
                pipe.send(submission.check(part))
            elif job.done[part].status == FAIL:
                submission.distrust(part)
    pipe.send(None)
    os._exit(0)  # Her threads and exit handlers get no say.


def _watch(seconds: float, stack: TextIO) -> None:
    """Ends the process when its time is up, in a way that no `except` can catch."""

    def stop() -> None:  # It holds the GIL, so her frames keep still to be read.
        print("Timeout", file=stack, flush=True)
        faulthandler.dump_traceback(stack)
        os._exit(1)

    faulthandler.enable(stack, all_threads=False)
    threading.Timer(seconds, stop).start()
    # One long call can keep the GIL, which this thread of C does not need.
    faulthandler.dump_traceback_later(seconds + 1, exit=True, file=stack)


def _confine(folder: Path, prints: Prints) -> None:
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in range(3):
        os.dup2(nowhere, stream)
    sys.stdin, sys.stdout, sys.stderr = open(os.devnull), prints, prints  # noqa: SIM115
    sys.dont_write_bytecode = True
    warnings.simplefilter("ignore")
    os.chdir(folder)
    if sys.platform != "win32":
        import resource

        os.setsid()  # So that whatever it starts can be stopped with it.
        limits = {resource.RLIMIT_DATA: MEMORY, resource.RLIMIT_FSIZE: FILE_SIZE}
        for kind, most in (limits | {resource.RLIMIT_CORE: 0}).items():
            with suppress(ValueError, OSError):  # It is lower already.
                resource.setrlimit(kind, (most, most))


def _load(files: list[Path], prints: Prints) -> tuple[list[ModuleType], Result, bool]:
    """Her modules; how the loading went; and whether there is any point in going on."""
    modules, result = list[ModuleType](), Result(LOADING, PASS)
    for path in files:
        modules.append(ModuleType(f"student{len(modules) or ''}"))
        try:
            for error in source.load(path, modules[-1]):
                if isinstance(
                    error, EOFError | SystemExit
                ):  # It wanted a keyboard, or to stop.
                    raise error
                # In Jupyter, a cell that fails does not stop the others.
                status = PASS if path.suffix.lower() == ".ipynb" else FAIL
                if not result.detail:
                    result = _raised(status, path, error, prints)
        except (Exception, SystemExit) as error:
            return modules, _raised(FAIL, path, error, prints), False
    return modules, result, True


def _raised(status: str, path: Path, error: BaseException, prints: Prints) -> Result:
    blocks = (
        f"Loading {path.name} raised this.",
        source.her_traceback(error),
        str(prints),
        'Code under if __name__ == "__main__": is not run.'
        * (not isinstance(error, SyntaxError)),
    )
    return Result(
        LOADING, status, source.in_a_line(error), "\n\n".join(filter(None, blocks))
    )
