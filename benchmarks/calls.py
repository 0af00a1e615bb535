"""Whole calls through the public interfaces, beside scikit-learn where it has them."""

import io
import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import peers
import sklearn.linear_model
import sklearn.mixture
from common import MANY, SIX, Shape, geometric_mean, ms, seconds, table, with_mean
from sklearn.datasets import load_digits, load_iris
from threadpoolctl import threadpool_limits

import pyem
from pyem._kernel import library

Theirs = sklearn.mixture.GaussianMixture


def ours(call: Callable[[], object], budget: float = 0.5) -> float:
    time.sleep(0.2)  # Let the peer's spinning threads go to sleep.
    return seconds(call, budget)


def theirs(call: Callable[[], object], budget: float = 0.5) -> float:
    """At the better of one thread and all."""
    with threadpool_limits(1):
        single = seconds(call, budget)
    return min(single, seconds(call, budget))


def compare(label: str, mine: float, peer: float) -> list[str]:
    return [label, ms(mine), ms(peer), f"{peer / mine:.1f}x"]


def iteration(X: Any, shape: Shape, first: Any = None, **more: Any) -> float:
    steps = peers.pyem(X, shape.k, shape.covariance, first=first, **more)
    return (ours(lambda: steps(12)) - ours(lambda: steps(2))) / 10


def many() -> str:
    rows, leads = [], []
    for shape in MANY:
        X, times = shape.data(), []
        for peer in (peers.scikit_learn, peers.vlfeat)[
            : 1 + (shape.covariance != "full")
        ]:
            steps = peer(
                X,
                shape.k,
                shape.covariance if peer is peers.scikit_learn else "diag",
            )
            times.append(
                (seconds(partial(steps, 3), 0) - seconds(partial(steps, 1), 0)) / 2
            )
        mine = iteration(X, shape)
        leads.append(min(times) / mine)
        rows.append([shape, ms(mine), *[*map(ms, times), "-"][:2], f"{leads[-1]:.1f}x"])
    return with_mean(
        ["Milliseconds", "pyem", "scikit-learn", "VLFeat", "Lead"], rows, leads
    )


def fit_times(shape: Shape, separation: float) -> list[float]:
    """Ours, scikit-learn's, and ours on one thread; then our gain in likelihood."""
    X, figures = shape.data(separation), []
    for seed in range(4):  # The number of iterations varies threefold with it.
        options = {"covariance_type": shape.covariance, "random_state": seed}
        a, b = pyem.GaussianMixture(shape.k, **options), Theirs(shape.k, **options)
        mine, peer = ours(partial(a.fit, X), 0.3), theirs(partial(b.fit, X), 0)
        single = ours(partial(a.set_params(n_jobs=1).fit, X), 0.3)
        figures.append((mine, peer, single, a.score(X) - b.score(X)))
    return np.mean(figures, axis=0).tolist()


def lead_on_avx2(shape: Shape, separation: float) -> float:
    """In a process where NumPy, OpenBLAS and pyem all go without AVX-512."""
    code = (
        "from calls import *;"
        "library.lib = library.build('avx2');"
        f"print(*fit_times({shape!r}, {separation}))"
    )
    narrow = {
        "OPENBLAS_CORETYPE": "Haswell",
        "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    }
    out = subprocess.check_output(
        [sys.executable, "-c", code], cwd=Path(__file__).parent, env=os.environ | narrow
    )
    mine, peer, *_ = map(float, out.split())
    return peer / mine


def default_fits() -> str:
    parts = []
    for title, separation in ("Overlapping", 4), ("Well separated", 60):
        rows, leads = [], []
        for shape in SIX:
            mine, peer, single, gain = fit_times(shape, separation)
            narrow = peer / mine
            if "avx512" in library.INSTRUCTION_SETS:
                narrow = lead_on_avx2(shape, separation)
            leads.append((peer / mine, narrow, single / mine))
            more = f"{narrow:.1f}x", f"{single / mine:.2f}x", f"{gain:+.1e}"
            rows.append([*compare(str(shape), mine, peer), *more])
        header = [
            f"{title}, ms",
            "pyem",
            "scikit-learn",
            "Lead",
            "On AVX2",
            "Two threads",
            "Log-likelihood gain a point",
        ]
        means = "Geometric means: {:.1f}x; {:.1f}x on AVX2; two threads {:.2f}x one."
        parts += [table(header, rows), means.format(*map(geometric_mean, zip(*leads)))]
    return "\n\n".join(parts)


def variational() -> str:
    rows, leads = [], []
    for shape in SIX:
        X, times = shape.data(), []
        for kind, timer, more in (
            (pyem.BayesianGaussianMixture, ours, {"accelerate": False}),
            (sklearn.mixture.BayesianGaussianMixture, theirs, {}),
        ):
            model = kind(
                n_components=shape.k,
                covariance_type=shape.covariance,
                init_params="random_from_data",
                max_iter=1,
                tol=0,
                warm_start=True,
                **more,
            ).fit(X)
            six, two = (
                timer(partial(model.set_params(max_iter=n).fit, X)) for n in (6, 2)
            )
            times.append((six - two) / 4)
        rows.append(compare(str(shape), *times))
        leads.append(times[1] / times[0])
    return with_mean(["Milliseconds", "pyem", "scikit-learn", "Lead"], rows, leads)


def predictions() -> str:
    methods = "predict", "predict_proba", "score_samples"
    leads = np.empty((len(SIX), len(methods)))
    for i, shape in enumerate(SIX):
        X = shape.data()
        b = Theirs(shape.k, covariance_type=shape.covariance, max_iter=2).fit(
            X[:20_000]
        )
        parameters = b.weights_, b.means_, b.covariances_, shape.covariance
        a = pyem.GaussianMixture.from_parameters(*parameters)
        for j, name in enumerate(methods):
            peer = theirs(partial(getattr(b, name), X), 0.3)
            leads[i, j] = peer / ours(partial(getattr(a, name), X), 0.2)
    means = [geometric_mean(column) for column in leads.T]
    rows = [
        [label, *(f"{lead:.1f}x" for lead in row)]
        for label, row in [*zip(SIX, leads), ("Geometric mean", means)]
    ]
    return table(["Lead over scikit-learn", *(f"`{m}`" for m in methods)], rows)


def small_calls() -> str:
    X, rows = pyem.datasets.annulus(), []
    for name in "full", "spherical":
        a, b = peers.pyem(X, 7, name), peers.scikit_learn(X, 7, name)
        label = f"100 iterations on the 500 x 2 ring, k = 7, {name}"
        rows.append(compare(label, ours(partial(a, 100)), theirs(partial(b, 100))))
    for shape in SIX[:2]:
        points = shape.data()
        start = [pyem.fast.Gaussian(x, 1, 1 / shape.k) for x in points[: shape.k]]
        mine = ours(partial(pyem.fast.fit, points, start, 5))
        peer = theirs(partial(peers.scikit_learn(points, shape.k, "spherical"), 5))
        rows.append(compare(f"5 iterations by `fast.fit`, {shape}", mine, peer))
    for label, data in ("ring", X), ("overlapping data", Shape("", 500, 2, 7).data()):

        def fits(kind: type, data: np.ndarray = data, **more: int) -> None:
            for seed in range(5):
                kind(7, random_state=seed, **more).fit(data)

        times = (
            ours(partial(fits, pyem.GaussianMixture)),
            theirs(partial(fits, Theirs, n_init=10)),
        )
        label = f"Default fit of 500 x 2 {label}, k = 7, against `n_init=10`"
        rows.append(compare(label, times[0] / 5, times[1] / 5))
    a, b = (kind(7).fit(X).predict for kind in (pyem.GaussianMixture, Theirs))
    one = X[:1]
    rows.append(
        compare("`predict` of one row", ours(lambda: a(one)), theirs(lambda: b(one)))
    )
    large = Shape("full", 100_000, 8, 5).data()
    a, b = (kind(5).fit(large).sample for kind in (pyem.GaussianMixture, Theirs))
    times = ours(lambda: a(10**6)), theirs(lambda: b(10**6))
    rows.append(compare("`sample` of 1,000,000 x 8", *times))

    for label, X in ("Old Faithful", pyem.datasets.faithful()), ("100,000 x 8", large):
        types = "spherical", "diag", "tied", "full"

        def grid(X: np.ndarray = X, types: tuple[str, ...] = types) -> None:
            for k in range(1, 10):
                for name in types:
                    Theirs(k, covariance_type=name, random_state=0).fit(X).bic(X)

        mine = ours(partial(pyem.select, X, covariance_types=types, random_state=0))
        label = f"`select` of 4 types and 9 sizes on {label}, against one start each"
        rows.append(compare(label, mine, theirs(grid)))
    return table(["Milliseconds", "pyem", "scikit-learn", "Lead"], rows)


def perceptrons() -> str:
    X, y = load_digits(return_X_y=True)
    a, b = pyem.Perceptron(), sklearn.linear_model.Perceptron()
    rows = [
        compare(
            "The defaults, on digits",
            ours(partial(a.fit, X, y)),
            theirs(partial(b.fit, X, y)),
        )
    ]
    for n, d in (700_000, 9), (100_000, 100):
        rng = np.random.default_rng(0)
        X = rng.standard_normal((n, d))
        y = X @ rng.normal(0, d**-0.5, d) + rng.normal(0, 0.1, n) > 0
        for shuffle in False, True:
            a = pyem.Perceptron(max_iter=10, shuffle=shuffle)
            b = sklearn.linear_model.Perceptron(max_iter=10, tol=None, shuffle=shuffle)
            label = f"10 epochs on {n:,} x {d}{', shuffled' * shuffle}"
            rows.append(
                compare(label, ours(partial(a.fit, X, y)), theirs(partial(b.fit, X, y)))
            )
    return table(["Milliseconds", "pyem", "scikit-learn", "Lead"], rows)


def twins() -> str:
    points = list(map(tuple, pyem.datasets.annulus().tolist()))
    start = pyem.reference.initialize(points, 7, 0)
    inputs, labels = (
        pyem.reference.features(points, start),
        [1 if x > y else -1 for x, y in points],
    )
    arguments = {
        "fit": (points, start, 30),
        "e_step": (points, start),
        "m_step": (points, pyem.reference.e_step(points, start)),
        "log_likelihood": (points, start),
        "features": (points, start),
        "train_perceptron": (inputs, labels, 10),
        "initialize": (points, 7, 0),
    }
    rows = [
        compare(
            f"`{name}`",
            *(
                ours(partial(getattr(twin, name), *given), 0.2)
                for twin in (pyem.fast, pyem.reference)
            ),
        )
        for name, given in arguments.items()
    ]
    return table(["Milliseconds", "`fast`", "`reference`", "Lead"], rows)


def scaling() -> str:
    rows = []
    for shape in SIX:
        figures = []
        for size in shape, shape._replace(n=10 * shape.n):
            X = size.data()
            tracemalloc.start()
            peers.pyem(X, size.k, size.covariance)(2)
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            figures.append((iteration(X, size), peak))
        threads = iteration(X, size, n_jobs=1) / iteration(X, size, n_jobs=2)
        (small, memory), (large, more_memory) = figures
        megabytes = f"{memory / 2**20:.1f}, {more_memory / 2**20:.1f}"
        rows.append([shape, f"{large / small:.1f}x", megabytes, f"{threads:.2f}x"])
    header = ["", "Time for 10x the rows", "Working MB, 1x and 10x", "Two threads, 10x"]
    return table(header, rows)


def with_missing(X: np.ndarray, share: float) -> np.ndarray:
    return np.where(np.random.default_rng(1).random(X.shape) < share, np.nan, X)


def options() -> str:
    """What each option costs on a small table, as a multiple of the call without it."""
    tables = {
        "Old Faithful": pyem.datasets.faithful(),
        "iris": load_iris().data,
        "500 x 6": Shape("full", 500, 6, 3).data(),
    }
    rows = []
    for name, X in tables.items():
        one_missing, labels = X.copy(), np.full(len(X), -1)
        one_missing[7, 1] = np.nan
        mixture = partial(pyem.GaussianMixture, 3, random_state=0)
        labels[::30] = mixture().fit_predict(X)[::30]
        calls = [
            partial(mixture(reg_covar=1e-6).fit, X),
            partial(mixture().fit, one_missing),
            partial(mixture(prior="conjugate").fit, X),
            partial(mixture().fit, X, labels=labels),
            partial(mixture(noise=True).fit, X),
        ]
        plain = ours(partial(mixture().fit, X))
        costs = [ours(call) / plain for call in calls]
        select = partial(pyem.select, random_state=0)
        incomplete = ours(partial(select, with_missing(X, 0.15)), 2)
        costs.append(incomplete / ours(partial(select, X), 2))
        rows.append([name, ms(plain), *(f"{cost:.1f}x" for cost in costs)])
    header = [
        "k = 3",
        "Plain fit, ms",
        "A ridge",
        "One NaN",
        "The prior",
        "A few labels",
    ]
    return table([*header, "Noise", "`select`, 15% missing"], rows)


def missing_values() -> str:
    rows = []
    for name, d in ("full", 8), ("tied", 8), ("diag", 8), ("full", 30):
        shape = Shape(name, 100_000, d, 5)
        X = shape.data()
        complete = iteration(X, shape)
        incomplete = iteration(with_missing(X, 0.1), shape, first=X)
        rows.append(
            [shape, ms(complete), ms(incomplete), f"{incomplete / complete:.1f}x"]
        )
    return table(["One iteration, ms", "Complete", "10% missing", "Cost"], rows)


def dask_cluster() -> str:
    import dask.array as da
    from distributed import Client, wait

    shape, rows = Shape("full", 8_000_000, 8, 5), []
    X = shape.data()
    local = iteration(X, shape, n_jobs=2)
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "dashboard_address": "127.0.0.1:0",
    }
    with Client(host="127.0.0.1", silence_logs=50, **options):
        for blocks in 2, 16, 128:
            lazy = da.from_array(X, chunks=(shape.n // blocks, -1)).persist()
            wait(lazy)
            spread = iteration(lazy, shape, first=X)
            rows.append([blocks, ms(spread), ms(local), ms(spread - local)])
    header = [f"Blocks of {shape}", "Two workers, ms", "In memory, ms", "Overhead, ms"]
    return table(header, rows)


def _command(*arguments: object) -> float:
    command = [sys.executable, "-m", "pyem", *map(str, arguments)]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    return seconds(lambda: subprocess.run(command, check=True, **quiet))


def files_and_commands() -> str:
    from matplotlib.figure import Figure

    X = Shape("full", 1_000_000, 4, 5).data(8)
    model = pyem.GaussianMixture(5, random_state=0).fit(X[:, :2])

    def draw() -> None:
        figure = Figure()
        pyem.plot.mixture(model, X[:, :2], figure.subplots())
        figure.savefig(io.BytesIO())

    rows = [["`plot.mixture` of 1,000,000 points, to PNG", ms(seconds(draw))]]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        large, small, saved = (
            folder / "large.csv",
            folder / "small.csv",
            folder / "m.json",
        )
        np.savetxt(large, X, "%.8g", ",")
        np.savetxt(small, pyem.datasets.faithful(), "%g", ",")
        for label, call in (
            ("`numpy.loadtxt`", partial(np.loadtxt, large, delimiter=",")),
            ("`read_table`", partial(pyem.read_table, large)),
        ):
            tracemalloc.start()
            call()
            peak = tracemalloc.get_traced_memory()[1] / X.nbytes
            tracemalloc.stop()
            label += f" of large.csv, 1,000,000 x 4 (peak {peak:.1f}x the array)"
            rows.append([label, ms(seconds(call))])
        for arguments in (
            ["--help"],
            ["homework", "--out", folder / "out"],
            ["homework", "--out", folder / "out", "--backend", "python"],
            ["fit", small, "-k", 2],
            ["fit", small],
            ["fit", large, "-k", 5, "--out", saved],
            ["predict", saved, large],
            ["sample", saved, "-n", 10**6],
            ["example", "coins"],
        ):
            label = " ".join(map(str, arguments)).replace(name + os.sep, "")
            rows.append([f"`pyem {label}`", ms(_command(*arguments))])
    return table(["From start to end", "ms"], rows)


def beyond_memory() -> str:
    """A default fit from the command line, watching the memory that no file backs."""
    import psutil

    rows, options = [], "-k 5 --covariance full --no-noise --seed 0"
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "big.npy")
        block = Shape("full", 2**20, 8, 5, "float32").data(8)
        for blocks in 32, 128:
            shape = (blocks * len(block), 8)
            big = np.lib.format.open_memmap(path, "w+", np.float32, shape)
            for i, part in enumerate(np.split(big, blocks)):
                part[:] = block + np.float32(i * 1e-5)
            big.flush()
            del big, part
            start, peak = time.perf_counter(), 0
            command = [sys.executable, "-m", "pyem", "fit", path, *options.split()]
            child = psutil.Popen(command, stdout=subprocess.PIPE, text=True)
            while child.poll() is None:
                memory = child.memory_info()
                peak = max(peak, memory.rss - memory.shared)
                time.sleep(0.02)
            elapsed = time.perf_counter() - start
            status = next(line for line in child.stdout if "onverged" in line).strip()
            status = status.split(". ")[0]
            label = f"{path.stat().st_size / 2**30:.0f} GiB, {shape[0]:,} x 8 float32"
            rows.append([label, f"{elapsed:.1f}", f"{peak / 2**20:.0f}", status])
    return table(
        [f"`pyem fit big.npy {options}`", "Seconds", "Own memory, MB", "Result"], rows
    )
