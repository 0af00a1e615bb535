"""Wrote the other files in this folder, when it was run by commit 4f61874.

They record what that release saved, and what its models and results answered. Running
this with any later pyem would defeat their purpose.
"""

import pickle
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import pyem
from pyem import BayesianGaussianMixture, GaussianMixture, MixtureClassifier, Perceptron

HERE = Path(__file__).parent
METHODS = "predict", "predict_proba", "score_samples", "decision_function"
warnings.simplefilter("ignore")

X = pyem.datasets.faithful()
y = np.where(X[:, 0] > 3, "long", "short")
table = pyem.read_table(Path(pyem.__file__).with_name("faithful.csv"))
frame = pd.DataFrame(X, columns=["eruptions", "waiting"])
background = np.random.default_rng(0).uniform((0, 20), (7, 120), (60, 2))
few_labels = np.where(np.arange(len(X)) < 10, y, None)

models = {
    "table": GaussianMixture(2, random_state=0).fit(table),
    "noise": GaussianMixture(2, noise=True, random_state=0).fit(np.r_[X, background]),
    "constrained": GaussianMixture(3, covariance_type="VVE", random_state=0).fit(frame),
    "prior": GaussianMixture(2, prior="conjugate", random_state=0).fit(X),
    "stream": GaussianMixture(2, random_state=0),
    "variational": BayesianGaussianMixture(5, random_state=0).fit(X),
    "variational_tied": BayesianGaussianMixture(
        3,
        covariance_type="tied",
        weight_concentration_prior_type="dirichlet_distribution",
        random_state=0,
    ).fit(X),
    "classifier": MixtureClassifier(random_state=0).fit(X, few_labels),
    "perceptron_stream": Perceptron(),
}
for batch in np.split(np.arange(200), 4):
    models["stream"].partial_fit(X[batch])
    models["perceptron_stream"].partial_fit(X[batch], y[batch])

results = {
    "table": table,
    "selection": pyem.select(np.r_[X, background], range(1, 4), random_state=0),
    "bootstrap": pyem.bootstrap(models["prior"], X, 20, random_state=0),
    "ratio_test": pyem.likelihood_ratio_test(X, 1, 19, random_state=0),
}
(HERE / "models.pickle").write_bytes(pickle.dumps(models, 4))
(HERE / "results.pickle").write_bytes(pickle.dumps(results, 4))
for name, model in models.items():
    pyem.save(model, HERE / f"{name}.json")

answers = {
    f"{name}.{method}": getattr(model, method)(X[:20])
    for name, model in models.items()
    for method in METHODS
    if hasattr(model, method)
}
selection = results["selection"]
np.savez_compressed(
    HERE / "answers.npz",
    **answers,
    stream_means=models["stream"].partial_fit(X[200:]).means_,
    perceptron_weights=models["perceptron_stream"].partial_fit(X[200:], y[200:]).coef_,
    mean_precision=models["variational"].mean_precision_,
    selection_table=selection.summary().rows,
    selection_labels=selection.best.predict(background),
    bootstrap_errors=results["bootstrap"].standard_errors.means,
    ratio_test=[results["ratio_test"].statistic, results["ratio_test"].p_value],
)
