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

The imports below are lazy: each module loads when it is first used. So
`from pyem import reference` needs nothing installed.
"""

lazy from . import datasets as datasets
lazy from . import em as em
lazy from . import errors as errors
lazy from . import fast as fast
lazy from . import plot as plot
lazy from . import reference as reference
lazy from . import testing as testing
lazy from .bayesian import BayesianGaussianMixture
lazy from .classifier import MixtureClassifier
lazy from .files.models import load, save
lazy from .files.tables import read_table
lazy from .mixture import GaussianMixture
lazy from .perceptron import Perceptron
lazy from .selection import select
lazy from .uncertainty import bootstrap, likelihood_ratio_test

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
