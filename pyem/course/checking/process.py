"""Checks a submission in a process of its own, and survives its hangs and crashes.

This is the parent's side; `child` is what runs in the process. The child announces each
part before it checks it, so if it dies, the parent knows which part to blame and starts
a new process for the rest. That contains accidents, not malice: the student's code has
all the user's rights.
"""

import os
import signal
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from . import source
from .child import Job, work
from .prints import shown
from .results import FAIL, LOADING, Result

# Seconds to wait beyond the time limit, since a busy machine starts processes slowly.
GRACE = 60


def results_of(
    files: list[Path],
    folder: Path,
    dims: int,
    seconds: float,
    context: Any,
    replay: Any = None,
) -> dict[str, Any]:
    """Check the `files` in `folder`, and return a `Result` for loading and each part.

    If a part hangs or crashes, it fails, and a new process takes the remaining parts
    with a quarter of the time. If the files cannot be loaded, no part has a result.
    With `replay`, a start and a number of iterations, the student's EM is run in place
    of the checks, and its outcome is under "em_step".
    """
    done: dict[str, Any] = {}
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        job = Job(files, dims, seconds, folder, Path(scratch), done, replay)
        while part := _run(job, context):
            if part == LOADING and LOADING in done:
                # The files loaded before, so the shorter time may be to blame. Try
                # again with the full time, and give up if that fails too.
                if job.seconds == seconds:
                    break
                job = job._replace(seconds=seconds)
                continue
            done[part] = _post_mortem(part, job)
            if part == LOADING or replay:
                break
            job = job._replace(seconds=min(seconds, max(1, seconds / 4)))
    return done


def _run(job: Job, context: Any) -> str | None:
    """Run one child process, and add the results that it sends to `job.done`.

    Returns the part during which the process died, or None if it finished.
    """
    ours, theirs = context.Pipe(duplex=False)
    process = context.Process(target=work, args=(job, theirs))
    part = LOADING
    process.start()
    theirs.close()
    try:
        while ours.poll(job.seconds + GRACE):
            if (message := ours.recv()) is None:
                return None
            if isinstance(message, str):
                part = message
            else:
                job.done[part] = message
    except EOFError, OSError:
        pass
    finally:
        stop(process)
        process.join()
        ours.close()
    return part


def stop(process: Any) -> None:
    """Kill a child process and, except on Windows, any processes that it started."""
    if sys.platform != "win32":
        with suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()


def _post_mortem(part: str, job: Job) -> Result:
    """Return the failure of a part whose process died, from the files that it left.

    Those hold its last stack and the start of its output. Raises OSError if the process
    never got as far as making them.
    """
    if not (job.scratch / "stack").exists():
        raise OSError("a process for the check could not start")
    dump = (job.scratch / "stack").read_text(errors="replace")
    place, lines = source.where_it_hung(dump, job.files)
    if dump.startswith("Timeout"):
        headline = f"timed out after {job.seconds:g} s {place}".strip()
        detail = "It was still running here, perhaps in an endless loop:"
    else:
        headline = f"the process ended early {place}".strip()
        detail = "It called os._exit, crashed, or ran out of memory."
    blocks = detail, lines, shown((job.scratch / "prints").read_bytes())
    return Result(part, FAIL, headline, "\n\n".join(filter(None, blocks)))
