"""Checks one student's submission, or a whole class's in parallel.

This is the checker's entry point: `pyem check` calls `one` or `many`, and the
playground calls `replay`. A submission is a script, a notebook, or a folder of them.
This module chooses which files to run and in which folder, and `process` runs them.
Throughout, `dims` is the number of coordinates of the test points, `seconds` is the
time limit, and `context` is the multiprocessing context that starts the process.
"""

import multiprocessing
import os
import shutil
import tempfile
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import Any

from ... import datasets
from . import process, source
from .results import FAIL, LOADING, Replay, Report, Result

# In a class's folder, a file with one of these suffixes is not a student's submission.
HANDED_OUT = ".dat", ".csv", ".txt", ".md", ".json"
MOST_COPIED = 20 * 2**20  # bytes. A larger file in a student's folder is not copied.


def one(path: Path, dims: int, seconds: float) -> Report:
    """Check one submission, and return its report.

    A single file runs in the current folder, as it would by hand. A folder's code runs
    in a temporary copy of that folder.
    """
    context = multiprocessing.get_context("spawn")
    if path.is_dir():
        return _in_a_copy(path, dims, seconds, context)
    path.read_bytes()  # An unreadable file raises here, and is not marked as a failure.
    return _report(path, Path.cwd(), dims, seconds, context)


def replay(path: Path, start: Any, iterations: int, seconds: float) -> Replay:
    """Run the student's EM from `start`, a `Problem`, in a process of its own.

    If the file fails to load, hangs or crashes, the result has no steps, and its
    headline says why.
    """
    context = multiprocessing.get_context("spawn")
    dims = len(start.points[0])
    job = [path.absolute()], Path.cwd(), dims, seconds, context
    done = process.results_of(*job, replay=(start, iterations))
    result = done.get("em_step", done[LOADING])
    if isinstance(result, Replay):
        return result
    return Replay([], f"{path.name}: {result.headline}")


def is_a_class(folder: Path) -> bool:
    """Whether the folder is a class's: that is, two entries define the same part."""
    parts = [
        part
        for entry in students(folder)
        for part in source.parts_in(
            "\n".join(map(source.text_of, source.files_in(entry)))
        )
    ]
    return len(set(parts)) < len(parts)


def students(folder: Path, outputs: Collection[Path] = ()) -> list[Path]:
    """Return the entries of a class's folder that are submissions, sorted.

    `outputs` are files that the check itself writes. Even a file that cannot be checked
    is listed, so that no student is left out of the gradebook.
    """
    ours = {path.resolve() for path in outputs}
    return [
        entry
        for entry in sorted(folder.iterdir())
        if not (source.is_tool_file(entry) or entry.resolve() in ours)
        and (entry.is_dir() or entry.suffix.lower() not in HANDED_OUT)
    ]


def many(paths: list[Path], dims: int, seconds: float) -> list[Report]:
    """Check the submissions in parallel, and return their reports in the same order.

    Each runs in a temporary folder. Except on Windows, the processes are forked from
    one that has already imported the modules in `preload`.
    """
    from tqdm import tqdm

    from ...rows.threads import thread_count

    context: Any = multiprocessing.get_context(
        "spawn" if os.name == "nt" else "forkserver"
    )
    context.set_forkserver_preload([f"{__package__}.preload"])
    pool = ThreadPoolExecutor(thread_count(-1))
    try:
        jobs = [pool.submit(_in_a_copy, path, dims, seconds, context) for path in paths]
        for job in tqdm(as_completed(jobs), "checking", len(jobs), False, disable=None):
            job.result()
        return [job.result() for job in jobs]
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        # After Ctrl-C, some checks are still running, so stop their processes.
        while not all(job.done() for job in jobs):
            for child in multiprocessing.active_children():
                process.stop(child)


def _in_a_copy(path: Path, dims: int, seconds: float, context: Any) -> Report:
    """Check a submission in a temporary folder, so that what it writes harms nothing.

    If its code mentions ".dat", the data files are put there and in a subfolder "data".
    They are pyem's own, except where the submission has such files beside it.
    """
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        texts = list(map(source.text_of, source.files_in(path)))
        if any(".dat" in text for text in texts):
            datasets.write(scratch)
            for data in path.parent.glob("*.dat"):
                shutil.copyfile(data, Path(scratch, data.name))
            shutil.copytree(scratch, Path(scratch, "data"), ignore=lambda *_: ["data"])
        if path.is_dir():
            _copy(path, Path(scratch))
        return _report(path, Path(scratch), dims, seconds, context)


def _copy(folder: Path, target: Path) -> None:
    """Copy a folder's contents, less tools' files, large files and links to folders."""
    for entry in (e for e in folder.iterdir() if not source.is_tool_file(e)):
        if entry.is_dir() and not entry.is_symlink():
            (target / entry.name).mkdir(exist_ok=True)
            _copy(entry, target / entry.name)
        elif entry.is_file() and entry.stat().st_size <= MOST_COPIED:
            shutil.copyfile(entry, target / entry.name)


def _report(
    path: Path, folder: Path, dims: int, seconds: float, context: Any
) -> Report:
    """Check the code at `path`, with `folder` as its working directory."""
    files = [
        f
        for f in source.files_in(path.absolute())
        if f.suffix.lower() in source.SUFFIXES
    ]
    texts = {file: source.text_of(file) for file in files}
    flagged = any(map(source.imports_pyem, texts.values()))
    if not files:
        refusal = Result(LOADING, FAIL, "there is no .py or .ipynb file")
        return Report(path.name, {LOADING: refusal})
    # Run only the files that define a part, and not scripts that plot or experiment.
    files = [file for file in files if source.parts_in(texts[file])] or files[:1]
    return Report(
        path.name, process.results_of(files, folder, dims, seconds, context), flagged
    )
