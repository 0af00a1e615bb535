"""Real tables, beside R's mclust and scikit-learn."""

import subprocess
import tempfile
from functools import cache, partial
from pathlib import Path

import numpy as np
from calls import Theirs, compare, ours, theirs
from common import ms, with_mean
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.metrics import adjusted_rand_score

import pyem

# The columns, and the known classes or NULL, in R.
FROM_R = {
    "acidity": ("acidity", "NULL"),
    "banknote": ("banknote[, -1]", "banknote$Status"),
    "cats": ("cats[, 2:3]", "cats$Sex"),
    "crabs": ("crabs[, 4:8]", "paste(crabs$sp, crabs$sex)"),
    "diabetes": ("diabetes[, -1]", "diabetes$class"),
    "faithful": ("faithful", "NULL"),
    "geyser": ("geyser", "NULL"),
    "iris": ("iris[, 1:4]", "iris$Species"),
    "Pima.te": ("Pima.te[, 1:7]", "Pima.te$type"),
    "quakes": ("quakes[, 1:4]", "NULL"),
    "synth.te": ("synth.te[, 1:2]", "synth.te$yc"),
    "thyroid": ("thyroid[, -1]", "thyroid$Diagnosis"),
}


def r(code: str, X: np.ndarray | None = None) -> list[str]:
    """The lines that it prints. It finds any rows in X."""
    with tempfile.TemporaryDirectory() as folder:
        if X is not None:
            np.savetxt(Path(folder, "X"), X)
            code = f"X <- as.matrix(read.table('X')); {code}"
        setup = "suppressMessages({library(mclust); library(MASS)}); options(digits=15)"
        command = ["Rscript", "-e", f"{setup}; {code}"]
        return subprocess.check_output(command, cwd=folder, text=True).splitlines()


@cache
def tables() -> dict[str, tuple[np.ndarray, list[str]]]:
    wine, cancer = load_wine(), load_breast_cancer()
    found = {
        "wine": (wine.data, list(wine.target)),
        "breast cancer, the means": (cancer.data[:, :10], list(cancer.target)),
    }
    for name, (columns, classes) in FROM_R.items():
        rows = r(f"write.table({columns}, row.names=FALSE, col.names=FALSE)")
        found[name] = (
            np.loadtxt(rows, ndmin=2),
            r(f"writeLines(as.character({classes}))"),
        )
    return found


def selections() -> str:
    rows, leads = [], []
    for name, (X, classes) in tables().items():
        code, k, bic, time, *labels = r(
            "t <- system.time(m <- Mclust(X, verbose=FALSE))[3]; "
            "cat(m$modelName, m$G, -m$bic, t, m$classification, sep='\\n')",
            X,
        )
        best = pyem.select(X, random_state=0).best
        mine = ours(partial(pyem.select, X, random_state=0))
        rand = [
            f"{adjusted_rand_score(classes, found):.2f}" if classes else ""
            for found in (best.predict(X), labels)
        ]
        own = (
            f"{best.as_mixture().structure.code} {best.n_components}"
            + " + noise" * best.noise
        )
        leads.append(float(time) / mine)
        size = f"{name}, {X.shape[0]:,} x {X.shape[1]}"
        rows.append(
            [
                size,
                own,
                f"{code} {k}",
                f"{best.bic(X):.2f}",
                f"{float(bic):.2f}",
                *rand,
                ms(mine),
                f"{leads[-1]:.1f}x",
            ]
        )
    header = ["", "pyem", "Mclust", "BIC", "Its BIC", "Rand", "Its Rand", "ms", "Lead"]
    return with_mean(header, rows, leads)


def small_fits() -> str:
    rows, leads = [], []
    for name, (X, _) in tables().items():
        a, b = pyem.GaussianMixture(3, random_state=0), Theirs(3, random_state=0)
        mine, peer = ours(partial(a.fit, X), 0.2), theirs(partial(b.fit, X), 0.2)
        leads.append(peer / mine)
        gain = len(X) * (a.score(X) - b.score(X))
        rows.append([name, ms(mine), ms(peer), f"{leads[-1]:.2f}x", f"{gain:+.1f}"])
    header = ["k = 3, ms", "pyem", "scikit-learn", "Lead", "Log-likelihood gain"]
    return with_mean(header, rows, leads)


def bootstraps() -> str:
    rows, leads = [], []
    for name in "faithful", "iris", "banknote", "quakes", "synth.te":
        X = tables()[name][0]
        (time,) = r(
            "m <- Mclust(X, 2, 'VVV', verbose=FALSE); "
            "cat(system.time(MclustBootstrap(m, 999, verbose=FALSE))[3])",
            X,
        )
        model = pyem.GaussianMixture(2, random_state=0).fit(X)
        mine = ours(
            partial(pyem.bootstrap, model, X, 999, random_state=0, verbose=False)
        )
        rows.append(compare(name, mine, float(time)))
        leads.append(float(time) / mine)
    return with_mean(["999 resamples, ms", "pyem", "mclust", "Lead"], rows, leads)
