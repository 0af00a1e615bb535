"""Wrote the pickles, untidy.json and answers.npz here, when run by commit b28f589."""

import pickle
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import pyem
from pyem import GaussianMixture, MixtureClassifier, Perceptron

HERE = Path(__file__).parent
TYPES = "spherical", "diag", "full", "tied-spherical", "tied-diag", "tied"
warnings.simplefilter("ignore")

X = pyem.datasets.faithful()
y = np.where(X[:, 0] > 3, "long", "short")
frame = pd.DataFrame(X, columns=["eruptions", "waiting"])
untidy = np.c_[X, X.sum(axis=1), np.full(len(X), 7.0), y == "long"]

models = {
    name: GaussianMixture(2, covariance_type=name, random_state=0).fit(frame)
    for name in TYPES
}
models["untidy"] = GaussianMixture(2, random_state=0).fit(untidy)
models["bayes"] = MixtureClassifier(range(1, 3), random_state=0).fit(X, y)
models["rule"] = MixtureClassifier(2, rule="perceptron", random_state=0).fit(X, y)
models["perceptron"] = Perceptron(max_iter=20).fit(X, y)
answers = {
    f"{name}.{method}": getattr(model, method)((untidy if name == "untidy" else X)[:20])
    for name, model in models.items()
    for method in ("predict", "predict_proba", "score_samples", "decision_function")
    if hasattr(model, method)
}

assigned = GaussianMixture(2, covariance_type="spherical")
assigned.weights_, assigned.means_, assigned.precisions_ = [0.5, 0.5], [0, 9], [1, 4]
drawn = GaussianMixture(2, random_state=0).fit(X)
drawn.sample(3)
others = {
    "unfitted": GaussianMixture(3, tol=0.5),
    "assigned": assigned,
    "drawn": drawn,
    "selection": pyem.select(X, range(1, 4), ["tied", "full"], random_state=0),
}
(HERE / "models.pickle").write_bytes(pickle.dumps(models | others, 4))
pyem.save(models["untidy"], HERE / "untidy.json")
np.savez_compressed(HERE / "answers.npz", next_draw=drawn.sample(3)[0], **answers)
