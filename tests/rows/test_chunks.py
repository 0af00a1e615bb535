"""Threads, Ctrl-C and memory."""

import os
import signal
import threading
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
)

from pyem import (
    GaussianMixture,
    _kernel,
)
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
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(6), raising=False)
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
    assert threading.active_count() <= before + 1  # One may be ending its last chunk.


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


def test_rows_with_many_holes_go_to_the_kernel_a_few_at_a_time(monkeypatch):
    # A row with m holes takes about m^3 steps, and Ctrl-C is heard only between calls.
    d, sizes, run = 300, [], _kernel.Components.run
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

    monkeypatch.setattr(_kernel.Components, "run", interrupted)
    before = set(threading.enumerate())
    with pytest.raises(KeyboardInterrupt):
        model.predict(X)
    for helper in set(threading.enumerate()) - before:
        helper.join()
    assert 0 < max(sizes) * 150**3 < 1e8
    assert sum(sizes) < 1000  # The other thread left its chunk too.


def test_a_chunk_in_parts_gives_the_same_step(monkeypatch):
    case = make_case("full", 300, 5, 3, missing=0.3)
    for module in "pyem.rows.chunks", "pyem.gaussians.mixture":
        monkeypatch.setattr(f"{module}.LONGEST", 2000)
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


def test_a_task_that_outlives_ctrl_c_cannot_wait_for_threads_that_have_gone():
    begun, left, helper = threading.Event(), threading.Event(), []

    def task(_):
        if threading.current_thread() is threading.main_thread():
            begun.wait()
            raise KeyboardInterrupt
        helper.append(threading.current_thread())
        begun.set()
        left.wait()
        threads.side_by_side(abs, [1, 2], 2)

    with pytest.raises(KeyboardInterrupt):
        threads.side_by_side(task, [0, 1], 2)
    left.set()
    helper[0].join(30)
    assert not helper[0].is_alive()
