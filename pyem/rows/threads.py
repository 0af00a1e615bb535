"""How many threads to use, and tasks on them whose results keep their order."""

import operator
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from queue import SimpleQueue
from typing import TypeVar

import numpy as np

from . import Array

S = TypeVar("S")
T = TypeVar("T")
Done = SimpleQueue[None]

# A thread's `crew`, if any. Inside a task, `share()` is how many threads it may use.
_here = threading.local()


def thread_count(n_jobs: int | None) -> int:
    """None: the CPUs we may use, up to OMP_NUM_THREADS. -1: all; -2: all but one."""
    if n_jobs is not None and n_jobs > 0:
        return n_jobs
    if hasattr(os, "sched_getaffinity"):
        cpus = len(os.sched_getaffinity(0))
    else:
        cpus = os.cpu_count() or 1
    cpus = min(cpus, cpu_quota() or cpus)
    if n_jobs is not None:
        return max(1, cpus + 1 + n_jobs)
    limit = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    return min(cpus, int(limit) or cpus) if limit.isdecimal() else cpus


@cache
def cpu_quota(root: Path = Path("/sys/fs/cgroup")) -> int | None:
    """A container's share of the CPUs, rounded up, from version 2 or 1 of cgroups."""
    for names in ["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]:
        with suppress(OSError, ValueError):  # No limit is "max", or -1.
            quota, period = map(
                int, " ".join((root / name).read_text() for name in names).split()
            )
            if min(quota, period) > 0:
                return -(-quota // period)
    return None


class Crew:
    """Threads that wait for jobs. A new one would take a tenth of a millisecond."""

    def __init__(self) -> None:
        self._jobs: SimpleQueue[tuple[Callable[[], None], Done] | None] = SimpleQueue()
        self._threads: list[threading.Thread] = []
        self._lock, self._idle, self._dismissed = threading.Lock(), 0, False

    def give(self, job: Callable[[], None], done: Done) -> None:
        with self._lock:
            if self._dismissed:  # by Ctrl-C, while a task went on
                raise InterruptedError
            if self._idle:
                self._idle -= 1
            else:
                self._threads.append(thread := threading.Thread(target=self._serve))
                thread.start()
            self._jobs.put((job, done))

    def dismiss(self) -> list[threading.Thread]:
        with self._lock:
            self._dismissed = True
            self._jobs.put(None)
        return self._threads

    def _serve(self) -> None:
        _here.crew = self
        for job, done in iter(self._jobs.get, None):
            try:
                job()
            finally:
                with self._lock:
                    self._idle += 1
                done.put(None)
        self._jobs.put(None)  # for the next thread


@contextmanager
def crew() -> Iterator[Crew]:
    """Within this, folds share their threads. None outlives it, so `fork` is safe."""
    if outer := getattr(_here, "crew", None):
        yield outer
        return
    _here.crew = own = Crew()
    try:
        yield own
    finally:
        _here.crew, threads = None, own.dismiss()
    for thread in threads:
        thread.join()


def fold_in_order(
    task: Callable[[int], T],
    count: int,
    combine: Callable[[T, T], T],
    threads: int,
    interrupted: threading.Event,
) -> T:
    """combine(combine(task(0), task(1)), task(2))..., with the tasks on threads.

    The caller is one of them: if idle, it would wake and take the GIL for every chunk.
    A task's own folds share the threads that have run out of tasks.
    """
    indices, lock = iter(range(count)), threading.Lock()
    waiting: dict[int, T] = {}
    failures: dict[int, BaseException] = {}
    total: list[T] = []
    outer = getattr(_here, "share", None)
    threads = min(threads, outer()) if outer else threads
    added, busy = 0, min(threads, count)

    def work() -> None:
        nonlocal added, busy
        index, _here.share = -1, lambda: threads // busy
        try:
            while not failures and (index := next(indices, -1)) >= 0:
                waiting[index] = task(index)
                with lock:
                    while added in waiting:
                        part = waiting.pop(added)
                        total[:] = [combine(total[0], part) if total else part]
                        added += 1
        except Exception as error:
            failures[index] = error
        finally:
            _here.share = outer
            with lock:
                busy -= 1

    helpers, done = range(busy - 1), Done()
    try:
        with crew() as hands:
            for _ in helpers:
                hands.give(work, done)
            work()
            for _ in helpers:
                done.get()
    except BaseException as error:
        failures[-1] = error
        interrupted.set()
        raise
    if failures:
        raise failures[min(failures)]
    return total[0]


def side_by_side(
    function: Callable[[S], T], items: Sequence[S], threads: int
) -> list[T]:
    if threads == 1 or len(items) < 2:
        return list(map(function, items))
    return fold_in_order(
        lambda i: [function(items[i])],
        len(items),
        operator.iadd,
        threads,
        threading.Event(),
    )


def product(a: Array, b: Array) -> Array:
    """a @ b, in strips too small for BLAS's threads, which would spin through a pass.

    Beside a pass over matrices too wide for that, the spinning is brief.
    """
    n, rows = a.shape[-2], 2**18 // (b.shape[-2] * b.shape[-1])
    if not 2 <= rows < n:
        return a @ b
    strips = [a[..., i : i + rows, :] @ b for i in range(0, n, rows)]
    return np.concatenate(strips, axis=-2)
