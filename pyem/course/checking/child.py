"""What runs in a submission's own process: the limits, the loading and the checks.

`process` starts `work` in a new process and listens on a pipe. `work` limits its own
time, memory and output, loads the student's files, and checks each part in turn. Its
stack and its prints go to files, so that the parent can still explain a crash.
"""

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

MEMORY = 2 * 2**30  # bytes that the process may allocate
FILE_SIZE = 100 * 2**20  # bytes to which a file that it writes may grow
# With these, matplotlib opens no window, and NumPy keeps to one thread.
SETTINGS = {"MPLBACKEND": "Agg", "OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}


class Job(NamedTuple):
    """All that a child process needs to know."""

    files: list[Path]  # the student's scripts and notebooks
    dims: int  # of the test points
    seconds: float  # the time limit
    folder: Path  # the working directory
    scratch: Path  # a folder for the files "stack" and "prints", which outlive a crash
    done: dict[str, Any]  # the results that earlier processes found, by part
    # A start and a number of iterations, to run the student's EM and not the checks.
    replay: tuple[Any, int] | None


def work(job: Job, pipe: Any) -> None:
    """Do the job, report through the pipe, and end the process.

    It sends each part's name as the part begins, and then its `Result`. It sends None
    when all are done.
    """
    os.environ.update(SETTINGS)
    from .parts import ORDER, Submission
    from .replay import replay

    prints = Prints(job.scratch / "prints")
    stack = open(job.scratch / "stack", "w")  # noqa: SIM115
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
    os._exit(0)  # Do not wait for the student's threads, or run any exit handlers.


def _watch(seconds: float, stack: TextIO) -> None:
    """End the process after `seconds`, in a way that no `except` can catch.

    On a timeout or a crash, the traceback is written to the file `stack`.
    """

    def stop() -> None:
        # This thread holds the GIL, so the student's frames keep still to be read.
        print("Timeout", file=stack, flush=True)
        faulthandler.dump_traceback(stack)
        os._exit(1)

    faulthandler.enable(stack, all_threads=False)
    threading.Timer(seconds, stop).start()
    # One long call into C can hold the GIL, and so keep `stop` from running. As a
    # fallback, faulthandler has its own timer, which does not need the GIL.
    faulthandler.dump_traceback_later(seconds + 1, exit=True, file=stack)


def _confine(folder: Path, prints: Prints) -> None:
    """Move to `folder`, cut off the keyboard and the terminal, and set the limits.

    Python's output goes to `prints`. On Windows, memory and file size are not limited.
    """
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
            with suppress(ValueError, OSError):  # The limit may be lower already.
                resource.setrlimit(kind, (most, most))


def _load(files: list[Path], prints: Prints) -> tuple[list[ModuleType], Result, bool]:
    """Run each file as a module.

    Returns the modules, the result of the loading, and whether the parts can be
    checked. They still can after an ordinary error in top-level code, of which the
    first is reported. They cannot if a file is unreadable, exits, or asks for input.
    """
    modules, result = list[ModuleType](), Result(LOADING, PASS)
    for path in files:
        modules.append(ModuleType(f"student{len(modules) or ''}"))
        try:
            for error in source.load(path, modules[-1]):
                # The program called input() or exit(), so load no more of it.
                if isinstance(error, EOFError | SystemExit):
                    raise error
                # In Jupyter, a cell that fails does not stop the others.
                status = PASS if path.suffix.lower() == ".ipynb" else FAIL
                if not result.detail:
                    result = _raised(status, path, error, prints)
        except (Exception, SystemExit) as error:
            return modules, _raised(FAIL, path, error, prints), False
    return modules, result, True


def _raised(status: str, path: Path, error: BaseException, prints: Prints) -> Result:
    """Return the result of a loading that raised `error`, with what it printed."""
    blocks = (
        f"Loading {path.name} raised this.",
        source.student_traceback(error),
        str(prints),
        'Code under if __name__ == "__main__": is not run.'
        * (not isinstance(error, SyntaxError)),
    )
    return Result(
        LOADING, status, source.in_a_line(error), "\n\n".join(filter(None, blocks))
    )
