"""The model, and one run of EM on it.

This package knows nothing of how starts are chosen, which is `fitting`'s job. Read it
in this order:

- `mixture` holds a mixture's parameters.
- `passes` computes from data: predictions, and the sums that an M-step needs.
- `prior` describes a prior on the means and covariances.
- `objective` says what EM maximises, and has its E-step and M-step.
- `driver` repeats those two steps, in C or in Python, and knows when to stop.
- `variational` is an objective with steps of its own, for variational Bayes.
"""

from .mixture import Mixture

__all__ = ["Mixture"]  # Release 0.1.0's pickles name it here.
