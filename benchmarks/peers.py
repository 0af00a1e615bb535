"""Plain EM steps by each library, from one start. As a script, times one of them.

Each measurement has its own process, so thread pools and memory peaks stay apart.
"""

import ctypes
import json
import os
import re
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from common import Shape, seconds

Parameters = tuple[Any, Any, Any]  # weights, means, covariances
Steps = Callable[[int], Parameters]

# The model that each library runs for each of ours: the same, or its nearest.
_DIAGONAL = dict.fromkeys(("spherical", "diag", "tied-spherical", "tied-diag"), "diag")
MODELS = {
    "pyem": {name: name for name in (*_DIAGONAL, "tied", "full")},
    "scikit-learn": _DIAGONAL
    | {"spherical": "spherical", "tied-spherical": "spherical"}
    | {"tied": "tied", "full": "full"},
    "VLFeat": _DIAGONAL,
    "Armadillo": _DIAGONAL | {"tied": "full", "full": "full"},
    "gmmx": _DIAGONAL | {"tied": "full", "full": "full"},
}


def start(X: np.ndarray, k: int, model: str) -> Parameters:
    """The first k points as means, with equal weights and unit covariances."""
    d = X.shape[1]
    one = {"spherical": np.ones(()), "diag": np.ones(d)}.get(
        model.removeprefix("tied-"), np.eye(d)
    )
    covariances = one if model.startswith("tied") else np.stack([one] * k)
    return np.full(k, 1 / k), np.array(X[:k], np.float64, order="C"), covariances


def estimator(
    kind: type, X: Any, k: int, model: str, first: Any = None, **more: Any
) -> Steps:
    """`first` supplies the start, where X's own first rows cannot."""
    weights, means, unit = start(X if first is None else first, k, model)
    more["covariances_init" if hasattr(kind, "impute") else "precisions_init"] = unit

    def steps(iterations: int) -> Parameters:
        fitted = kind(
            k,
            covariance_type=model,
            tol=0,
            max_iter=iterations,
            weights_init=weights,
            means_init=means,
            **more,
        ).fit(X)
        return fitted.weights_, fitted.means_, fitted.covariances_

    return steps


def pyem(X: np.ndarray, k: int, model: str, **more: Any) -> Steps:
    from pyem import GaussianMixture

    return estimator(GaussianMixture, X, k, model, accelerate=False, **more)


def scikit_learn(X: np.ndarray, k: int, model: str) -> Steps:
    from sklearn.mixture import GaussianMixture

    return estimator(GaussianMixture, X, k, model)


def vlfeat(X: np.ndarray, k: int, model: str) -> Steps:
    vl, size = ctypes.CDLL("libvl.so.1"), ctypes.c_uint64
    vl.vl_gmm_new.restype = ctypes.c_void_p
    vl.vl_set_num_threads(size(len(os.sched_getaffinity(0))))
    X, names = np.ascontiguousarray(X, np.float64), ("priors", "means", "covariances")

    def steps(iterations: int) -> Parameters:
        gmm = ctypes.c_void_p(vl.vl_gmm_new(2, size(X.shape[1]), size(k)))
        parameters = start(X, k, model)
        for name, values in zip(names, parameters):
            getattr(vl, f"vl_gmm_set_{name}")(gmm, values.ctypes)
        vl.vl_gmm_set_max_num_iterations(gmm, size(iterations))
        vl.vl_gmm_em(gmm, X.ctypes, size(len(X)))
        for name, values in zip(names, parameters):
            getter = getattr(vl, f"vl_gmm_get_{name}")
            getter.restype = ctypes.c_void_p
            ctypes.memmove(values.ctypes.data, getter(gmm), values.nbytes)
        vl.vl_gmm_delete(gmm)
        return parameters

    return steps


def armadillo(X: np.ndarray, k: int, model: str) -> Steps:
    library = ctypes.CDLL(str(Path(os.environ["BENCHMARK_BUILD"], "armadillo")))
    X = np.ascontiguousarray(X, np.float64)

    def steps(iterations: int) -> Parameters:
        parameters = start(X, k, model)
        pointers = [values.ctypes for values in parameters]
        if not library.learn(
            model == "full", X.ctypes, *X.shape, k, iterations, *pointers
        ):
            raise RuntimeError("learn failed")
        return parameters

    return steps


def gmmx(X: np.ndarray, k: int, model: str) -> Steps:
    """In float32, its default."""
    import jax.numpy as jnp
    from gmmx import EMFitter, GaussianMixtureModelJax

    weights, means, covariances = map(jnp.asarray, start(X, k, model))
    gmm = GaussianMixtureModelJax.from_squeezed(means, covariances, weights, model)
    x = jnp.asarray(X)

    def steps(iterations: int) -> Parameters:
        fitted = EMFitter(max_iter=iterations, tol=0).fit(x, gmm).gmm
        return fitted.weights_numpy, fitted.means_numpy, fitted.covariances.values_numpy

    return steps


PEERS = dict(zip(MODELS, (pyem, scikit_learn, vlfeat, armadillo, gmmx)))


def megabytes(field: str) -> float:
    status = Path("/proc/self/status").read_text()
    return int(re.findall(rf"{field}:\s+(\d+)", status)[0]) / 1024


def measure(name: str, shape: Shape) -> dict[str, float]:
    X, model = shape.data(), MODELS[name][shape.covariance]
    steps = PEERS[name](X, shape.k, model)
    Path("/proc/self/clear_refs").write_text("5")  # Forget the peak so far.
    before = megabytes("VmRSS")
    weights, *rest = steps(6)
    memory = megabytes("VmHWM") - before
    # One component is fitted in one step, and some libraries then stop.
    few, many = (0, 1) if shape.k == 1 and name in ("VLFeat", "Armadillo") else (2, 6)
    steps(few)
    time = seconds(lambda: steps(many), 0.7) - seconds(lambda: steps(few), 0.3)

    from pyem import GaussianMixture

    weights = np.asarray(weights, float)
    theirs, ours = (
        GaussianMixture.from_parameters(*parameters, model).score(X)
        for parameters in ((weights / weights.sum(), *rest), pyem(X, shape.k, model)(6))
    )
    return {
        "time": time / (many - few),
        "memory": memory,
        "gap": abs(theirs / ours - 1),
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(json.dumps(measure(sys.argv[1], Shape(*json.loads(sys.argv[2])))))
