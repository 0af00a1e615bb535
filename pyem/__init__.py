"""EM for Gaussian mixtures, and the perceptron.

To read the code, go in this order. The first three are all that a course needs.

1. `reference` is EM and the perceptron in plain Python, one function a step, as taught.
2. `em` is the same loop for any model, and `examples/` has other models that use it.
3. `fast` has the reference's functions again, on the C kernel.
4. `gaussians/` is the mixture as the estimators fit it: its `objective` has the E-step
   and the M-step, and its `driver` repeats them. `covariance` has the fourteen types.
5. `fitting/fit.py` is a whole fit from top to bottom, with its search for a start.
   `tuning` has every threshold that it uses, each with its reason.
6. `mixture` is the GaussianMixture that users call. `selection`, `bayesian`,
   `uncertainty`, `classifier` and `perceptron` are the other estimators and functions.
7. csrc/kernel.h describes the C kernel, which `_kernel/` binds.

The rest is support. `rows/` checks input and shares it among threads, `estimator/` is
scikit-learn's protocol, and `files/`, `plot/` and `cli/` are what their names say.
`course/` has the homework, the playground and the checker of students' code, which
`testing` offers to pytest.

Names load on first use, so `from pyem import reference` needs nothing installed.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from . import datasets as datasets
    from . import em as em
    from . import errors as errors
    from . import fast as fast
    from . import plot as plot
    from . import reference as reference
    from . import testing as testing
    from .bayesian import BayesianGaussianMixture
    from .classifier import MixtureClassifier
    from .files.models import load, save
    from .files.tables import read_table
    from .mixture import GaussianMixture
    from .perceptron import Perceptron
    from .selection import select
    from .uncertainty import bootstrap, likelihood_ratio_test

__version__ = "0.1.0"
__all__ = [
    "BayesianGaussianMixture",
    "GaussianMixture",
    "MixtureClassifier",
    "Perceptron",
    "bootstrap",
    "likelihood_ratio_test",
    "load",
    "read_table",
    "save",
    "select",
]

_MODULES = ("datasets", "em", "errors", "fast", "plot", "reference", "testing")
_HOMES = {
    "BayesianGaussianMixture": "bayesian",
    "GaussianMixture": "mixture",
    "MixtureClassifier": "classifier",
    "Perceptron": "perceptron",
    "bootstrap": "uncertainty",
    "likelihood_ratio_test": "uncertainty",
    "load": "files.models",
    "read_table": "files.tables",
    "save": "files.models",
    "select": "selection",
}


def __getattr__(name: str) -> object:
    if name in _MODULES:
        return import_module(f".{name}", __name__)
    if name in _HOMES:
        return getattr(import_module(f".{_HOMES[name]}", __name__), name)
    raise AttributeError(f"module 'pyem' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_MODULES]
