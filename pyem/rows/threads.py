"""Tasks on threads, with results that do not depend on the number of threads.

The kernel releases the GIL, so threads do speed up a pass. Results are always combined
in the order of their tasks, since floating-point addition gives other last digits in
another order.

The pool is the standard library's. It lives only as long as the call that needs it,
because a pool that outlived a call would be copied by `fork` without its threads, and
would hang the child.
"""

import math
import operator
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
lazy from concurrent.futures import Future, ThreadPoolExecutor

_local = threading.local()  # Its `pool` is the one that this thread works for, if any.


def thread_count(n_jobs: int | None) -> int:
    """Return the number of threads that a user's `n_jobs` asks for.

    None is every CPU that the process may use, but no more than OMP_NUM_THREADS. As in
    scikit-learn, -1 is all those CPUs and -2 is all but one.
    """
    if n_jobs is not None and n_jobs > 0:
        return n_jobs
    cpus = os.process_cpu_count() or 1
    cpus = min(cpus, cpu_quota() or cpus)
    if n_jobs is not None:
        return max(1, cpus + 1 + n_jobs)
    limit = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    return min(cpus, int(limit) or cpus) if limit.isdecimal() else cpus


@cache
def cpu_quota(root: Path = Path("/sys/fs/cgroup")) -> int | None:
    """Return a container's share of the CPUs, rounded up, or None if it has no limit.

    Linux keeps that under `root`, in one file for version 2 of cgroups or two for 1.
    """
    for names in ["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]:
        with suppress(OSError, ValueError):  # No limit is "max", or -1.
            text = " ".join((root / name).read_text() for name in names)
            quota, period = map(int, text.split())
            if min(quota, period) > 0:
                return math.ceil(quota / period)
    return None


class _Pool:
    """A ThreadPoolExecutor that is made when it is first needed."""

    def __init__(self) -> None:
        self.executor: ThreadPoolExecutor | None = None
        self.closed = False

    def offer(self, job: Callable[[], None], threads: int) -> Future[None] | None:
        """Queue a job for the threads other than the caller's.

        Returns None if the executor refuses, as it does once Python has begun to exit.
        """
        try:
            if self.executor is None:
                self.executor = ThreadPoolExecutor(
                    threads - 1, initializer=setattr, initargs=(_local, "pool", self)
                )
            return self.executor.submit(job)
        except RuntimeError:
            return None


@contextmanager
def thread_pool() -> Iterator[_Pool]:
    """Let everything within share one pool, and end its threads on the way out.

    Starting a thread takes as long as a short pass, so a fit wraps itself in this.
    """
    if outer := getattr(_local, "pool", None):
        yield outer
        return
    pool = _local.pool = _Pool()
    try:
        yield pool
    finally:
        pool.closed = True
        _local.pool = None
        if pool.executor:
            pool.executor.shutdown(cancel_futures=True)


def stop_if_interrupted() -> None:
    """Raise InterruptedError in a task whose caller has gone, as after Ctrl-C.

    Only the main thread hears Ctrl-C, so a long task should call this now and then.
    """
    if (pool := getattr(_local, "pool", None)) and pool.closed:
        raise InterruptedError


class _OrderedFold[T]:
    """Hands out numbered tasks to any thread, and combines their results in order."""

    total: T

    def __init__(
        self, task: Callable[[int], T], count: int, combine: Callable[[T, T], T]
    ) -> None:
        self.task, self.combine = task, combine
        self.numbers = iter(range(count))
        self.lock = threading.Lock()
        self.early: dict[int, T] = {}  # results that wait for those before them
        self.combined = 0
        self.failures: dict[int, Exception] = {}

    def work(self) -> None:
        """Do tasks until none is left, or until one has failed."""
        while not self.failures:
            with self.lock:
                number = next(self.numbers, None)
            if number is None:
                return
            try:
                stop_if_interrupted()
                self._add(number, self.task(number))
            except Exception as error:
                self.failures[number] = error

    def _add(self, number: int, result: T) -> None:
        with self.lock:
            self.early[number] = result
            while self.combined in self.early:
                part = self.early.pop(self.combined)
                self.total = self.combine(self.total, part) if self.combined else part
                self.combined += 1


def fold_in_order[T](
    task: Callable[[int], T], count: int, combine: Callable[[T, T], T], threads: int
) -> T:
    """Return combine(combine(task(0), task(1)), task(2))... for `count` tasks.

    If tasks fail, this raises the error of the first. The caller does tasks too, and
    never waits for a thread that has not begun. So a task may itself call this function
    with no risk of deadlock.
    """
    fold = _OrderedFold(task, count, combine)
    with thread_pool() as pool:
        helpers = [
            pool.offer(fold.work, threads) for _ in range(min(threads, count) - 1)
        ]
        fold.work()
        for helper in helpers:
            if helper and not helper.cancel():
                helper.result()
    if fold.failures:
        raise fold.failures[min(fold.failures)]
    return fold.total


def parallel_map[S, T](
    function: Callable[[S], T], items: Sequence[S], threads: int
) -> list[T]:
    """Return the list of `function` of each item, computed on so many threads."""
    if threads == 1 or len(items) < 2:
        return [function(item) for item in items]
    return fold_in_order(
        lambda i: [function(items[i])], len(items), operator.iadd, threads
    )
