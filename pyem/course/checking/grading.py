"""One student's submission, or a whole class's, side by side."""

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

HANDED_OUT = (
    ".dat",
    ".csv",
    ".txt",
    ".md",
    ".json",
)  # in a class's folder, and no one's work
MOST_COPIED = 20 * 2**20  # bytes of one file


def one(path: Path, dims: int, seconds: float) -> Report:
    """A file runs in the current folder, as it would by hand."""
    context = multiprocessing.get_context("spawn")
    if path.is_dir():
        return _in_a_copy(path, dims, seconds, context)
    path.read_bytes()  # A missing file is our error to report, not hers.
    return _report(path, Path.cwd(), dims, seconds, context)


def replay(path: Path, start: Any, iterations: int, seconds: float) -> Replay:
    """Her EM from this Problem."""
    context, dims = multiprocessing.get_context("spawn"), len(start.points[0])
    job = [path.absolute()], Path.cwd(), dims, seconds, context
    done = process.results_of(*job, replay=(start, iterations))
    result = done.get("em_step", done[LOADING])
    return (
        result
        if isinstance(result, Replay)
        else Replay([], f"{path.name}: {result.headline}")
    )


def is_a_class(folder: Path) -> bool:
    """Whether two of its entries have written the same part."""
    parts = [
        part
        for entry in students(folder)
        for part in source.parts_in(
            "\n".join(map(source.text_of, source.files_in(entry)))
        )
    ]
    return len(set(parts)) < len(parts)


def students(folder: Path, outputs: Collection[Path] = ()) -> list[Path]:
    """Even a file that cannot be checked is listed, so that no one is left out."""
    ours = {path.resolve() for path in outputs}
    return [
        entry
        for entry in sorted(folder.iterdir())
        if not (source.is_litter(entry) or entry.resolve() in ours)
        and (entry.is_dir() or entry.suffix.lower() not in HANDED_OUT)
    ]


def many(paths: list[Path], dims: int, seconds: float) -> list[Report]:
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
        while not all(job.done() for job in jobs):  # After Ctrl-C
            for child in multiprocessing.active_children():
                process.stop(child)


def _in_a_copy(path: Path, dims: int, seconds: float, context: Any) -> Report:
    """So that what her program writes harms no one's files. It finds its data there."""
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
    for entry in (e for e in folder.iterdir() if not source.is_litter(e)):
        if entry.is_dir() and not entry.is_symlink():
            (target / entry.name).mkdir(exist_ok=True)
            _copy(entry, target / entry.name)
        elif entry.is_file() and entry.stat().st_size <= MOST_COPIED:
            shutil.copyfile(entry, target / entry.name)


def _report(
    path: Path, folder: Path, dims: int, seconds: float, context: Any
) -> Report:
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
    # Her scripts that only plot or experiment are not run.
    files = [file for file in files if source.parts_in(texts[file])] or files[:1]
    return Report(
        path.name, process.results_of(files, folder, dims, seconds, context), flagged
    )
