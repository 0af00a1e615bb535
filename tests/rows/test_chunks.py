"""Threads, Ctrl-C and memory."""

import os
import signal
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import (
    assert_close,
    assert_identical,
    blobs,
    make_case,
    parameters,
    python,
)

from pyem import (
    GaussianMixture,
    tuning,
)
from pyem._kernel.passes import Components
from pyem.rows import chunks, threads


@pytest.mark.parametrize("name", ["diag", "tied", "full"])
def test_threads_change_no_bit(name):
    X = blobs(150_001, 6, 4, gap=1.5)

    def fit(n_jobs):
        model = GaussianMixture(4, covariance_type=name, random_state=1, n_jobs=n_jobs)
        return *parameters(model.fit(X)), model.score(X), model.predict_proba(X)

    with ThreadPoolExecutor(3) as pool:
        for result in pool.map(fit, [2, 5, -1]):
            assert_identical(result, fit(1))


def test_default_threads_respect_affinity_and_omp(monkeypatch):
    monkeypatch.setattr(os, "process_cpu_count", lambda: 6)
    for value, expected in ("", 6), ("2", 2), ("4,2", 4), ("64", 6), ("many", 6):
        monkeypatch.setenv("OMP_NUM_THREADS", value)
        assert chunks.thread_count(None) == expected


def test_ctrl_c_stops_an_endless_fit_and_its_threads():
    X, before = blobs(500_000), threading.active_count()
    model = GaussianMixture(2, n_jobs=2).fit(X)
    expected = parameters(model)
    timer = threading.Timer(0.3, signal.raise_signal, [signal.SIGINT])
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        model.set_params(tol=0, max_iter=10**9).fit(X)
    timer.join()
    assert_identical(parameters(model), expected)
    assert threading.active_count() == before


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int32])
def test_no_copy_of_the_input_and_no_n_by_k_array(dtype):
    X = (64 * blobs(2_000_000, 4, 8)).astype(dtype)
    tracemalloc.start()
    model = GaussianMixture(8, random_state=0, n_jobs=2).fit(X)
    model.score(X)
    working = tracemalloc.get_traced_memory()[1]
    labels = model.predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert working < 8e6
    assert peak < labels.nbytes + 8e6


def test_rows_with_many_missing_cells_go_to_the_kernel_a_few_at_a_time(monkeypatch):
    # A row with m missing cells takes about m^3 steps, and Ctrl-C is heard only between calls.
    d, sizes, run = 300, [], Components.run
    model = GaussianMixture.from_parameters(
        [0.5, 0.5], [[0] * d, [1] * d], [np.eye(d)] * 2, n_jobs=2
    )
    X = np.where(np.arange(d) % 2, np.nan, blobs(20_000, d))

    def interrupted(self, X, **request):
        if "precisions" in request:
            sizes.append(len(X))
            if threading.current_thread() is threading.main_thread():
                raise KeyboardInterrupt
        return run(self, X, **request)

    monkeypatch.setattr(Components, "run", interrupted)
    before = set(threading.enumerate())
    with pytest.raises(KeyboardInterrupt):
        model.predict(X)
    for helper in set(threading.enumerate()) - before:
        helper.join()
    assert 0 < max(sizes) * 150**3 < 1e8
    assert sum(sizes) < 1000  # The other thread left its chunk too.


def test_a_chunk_in_parts_gives_the_same_step(monkeypatch):
    case = make_case("full", 300, 5, 3, missing=0.3)
    monkeypatch.setattr(tuning, "LONGEST_CALL", 2000)
    monkeypatch.setattr(tuning, "LONGEST_ITERATION_IN_C", 0)
    assert_close(parameters(case.fit()), case.textbook()[3])
    assert_close([case.model().impute(case.X)], [case.textbook()[2]])


@pytest.mark.parametrize(
    "files, cpus",
    [
        ({"cpu.max": "150000 100000\n"}, 2),
        ({"cpu.max": "max 100000\n"}, None),
        ({"cpu/cpu.cfs_quota_us": "50000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 1),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, None),
        ({}, None),
    ],
)
def test_a_containers_quota_limits_the_threads(files, cpus, tmp_path, monkeypatch):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert threads.cpu_quota(tmp_path) == cpus
    monkeypatch.setattr(threads, "cpu_quota", lambda: 1)
    assert [threads.thread_count(n) for n in (None, -1, 3)] == [1, 1, 3]


def test_a_fit_starts_each_thread_once_and_leaves_none(monkeypatch):
    started, start = [], threading.Thread.start
    monkeypatch.setattr(
        threading.Thread, "start", lambda self: (started.append(self), start(self))
    )
    GaussianMixture(3, n_init=1, n_jobs=4).fit(blobs(500_000, k=3, gap=2))
    assert len(started) == 3
    assert not any(thread.is_alive() for thread in started)


def test_ctrl_c_ends_an_endless_task_on_another_thread():
    begun, helpers = threading.Event(), []

    def task(_):
        if threading.current_thread() is threading.main_thread():
            begun.wait()
            raise KeyboardInterrupt
        helpers.append(threading.current_thread())
        begun.set()
        while True:
            threads.parallel_map(time.sleep, [0.001, 0.001], 2)

    with pytest.raises(KeyboardInterrupt):
        threads.parallel_map(task, [0, 1], 2)
    assert not helpers[0].is_alive()


@pytest.mark.parametrize("count", [2, 3, 8])
def test_tasks_within_tasks_keep_their_order_and_do_not_deadlock(count):
    def row(i):
        return threads.parallel_map(lambda j: 10 * i + j, range(10), count)

    assert (
        threads.parallel_map(row, range(10), count)
        == np.arange(100).reshape(10, 10).tolist()
    )


def test_the_first_tasks_error_is_raised_whichever_fails_first():
    second_failed = threading.Event()

    def task(i):
        if i == 0:
            second_failed.wait(30)
        second_failed.set()
        raise ValueError(f"task {i}")

    with pytest.raises(ValueError, match="task 0"):
        threads.parallel_map(task, [0, 1], 2)


def test_a_thread_can_fit_after_the_main_thread_has_ended():
    """From then on, the standard library's pool refuses all work."""
    code = """
import threading, numpy as np, pyem
def fit():
    threading.main_thread().join()
    X = np.random.default_rng(0).normal(size=(500_000, 2))
    print(pyem.GaussianMixture(n_jobs=2).fit(X).converged_)
threading.Thread(target=fit).start()
"""
    assert python("-c", code).stdout == "True\n"
