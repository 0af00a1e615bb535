"""Checks a submission in a process of its own. It contains accidents, not malice."""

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

GRACE = 60  # seconds, for a process to start on a busy machine


def results_of(
    files: list[Path],
    folder: Path,
    dims: int,
    seconds: float,
    context: Any,
    replay: Any = None,
) -> dict[str, Any]:
    """If a part hangs or crashes, a new process takes the rest, with less time."""
    done: dict[str, Any] = {}
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        job = Job(files, dims, seconds, folder, Path(scratch), done, replay)
        while part := _run(job, context):
            if part == LOADING and LOADING in done:  # The shorter time did not suffice.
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
    """Adds to `job.done`. Returns the part in which the process died, if it did."""
    ours, theirs = context.Pipe(duplex=False)
    process, part = context.Process(target=work, args=(job, theirs)), LOADING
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
    except (EOFError, OSError):
        pass
    finally:
        stop(process)
        process.join()
        ours.close()
    return part


def stop(process: Any) -> None:
    if sys.platform != "win32":
        with suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()


def _post_mortem(part: str, job: Job) -> Result:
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
