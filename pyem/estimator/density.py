"""What every fitted mixture can do, however it was fitted: predict, score and sample.

`Density` is the base of GaussianMixture and BayesianGaussianMixture. It also checks the
parameters that the two have in common. Throughout, X is (n, d), and may have NaN for
missing cells. With a Dask array, a result for each row is a Dask array too.
"""

from typing import Any, Self

import numpy as np

from ..display import Summary, outcome
from ..errors import listed
from ..fitting.partitions import METHODS
from ..gaussians import Mixture, passes
from ..gaussians.driver import Stopping
from ..rows import Array, arrays
from ..rows.chunks import Rows
from . import summaries
from .parameters import Parameters, informative

MOST_SAMPLED = 10**9  # numbers from one call of `sample`: 8 GB


class Density(Parameters):
    """An estimator that is a probability density, once a subclass has fitted it."""

    tol: float | None
    reg_covar: Any
    max_iter: int
    n_init: int | None
    init_params: str
    accelerate: bool
    random_state: Any
    verbose: int
    verbose_interval: int
    n_jobs: int | None
    converged_: bool
    n_iter_: int

    def fit(self, X: Any, y: None = None, sample_weight: Any = None) -> Self:
        raise NotImplementedError

    def fit_predict(
        self, X: Any, y: None = None, sample_weight: Any = None, **more: Any
    ) -> Array:
        """Fit to X, and return each row's likeliest component, (n,)."""
        return self.fit(X, y, sample_weight, **more).predict(X)

    def predict(self, X: Any) -> Array:
        """Return each row's likeliest component, (n,), with -1 for noise."""
        mixture, rows = self._informative(X)
        return passes.labels(mixture, rows)

    def predict_proba(self, X: Any) -> Array:
        """Return P(component | row), (n, k). Any noise has one more column, the last."""
        mixture, rows = self._informative(X)
        return passes.responsibilities(mixture, rows)

    def score_samples(self, X: Any) -> Array:
        """Return each row's log-density, (n,)."""
        return passes.log_densities(
            self._scoring(), self._rows_like_fit(X, self.n_jobs)
        )

    def score(self, X: Any, y: None = None, sample_weight: Any = None) -> float:
        """Return the mean log-density of the rows."""
        mixture = self._scoring()
        rows = self._rows_like_fit(X, self.n_jobs, sample_weight)
        return passes.log_likelihood(mixture, rows) / rows.total_weight

    def impute(self, X: Any) -> Any:
        """Return a copy of X with each missing cell at its conditional mean."""
        filled = passes.impute(self.as_mixture(), self._rows_like_fit(X, self.n_jobs))
        return arrays.shaped_like(X, filled)

    def sample(
        self, n_samples: int = 1, random_state: Any = None
    ) -> tuple[Array, Array]:
        """Return independent rows (n_samples, d), and the component of each.

        Calls continue one stream, which the model's `random_state` seeds at `fit`.
        Pass `random_state` here to repeat a draw.
        """
        mixture, n = self.as_mixture(), arrays.whole_number(n_samples, "n_samples", 1)
        if n * mixture.d > MOST_SAMPLED:
            raise ValueError(
                f"{n:,} rows is over the limit of {MOST_SAMPLED:,} numbers for one "
                "call: sample in batches"
            )
        if random_state is not None:
            return mixture.sample(n, arrays.generator(random_state), self.n_jobs)
        if "_stream" not in vars(self):
            self._stream = arrays.generator(self.random_state)
        return mixture.sample(n, self._stream, self.n_jobs)

    def summary(self) -> Summary:
        """Return the fitted model as a small table, to print."""
        m = self.as_mixture()
        title = f"{m.structure.in_words(m.k, m.d)} ({m.structure.name})"
        title += "." if m.box is None else ", with noise."
        if hasattr(self, "converged_"):
            title += f" {outcome(self.converged_, self.n_iter_)}"
        if hasattr(self, "log_likelihood_"):
            title += f" Log-likelihood {self.log_likelihood_:.3f}."
        if collapsed := getattr(self, "collapsed_", ()):
            title += f" Collapsed: {listed(list(map(str, collapsed)))}."
        rows = summaries.components(m, self.column_names())
        return Summary(title, rows, summaries.footnote(m.d))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.estimator_type, tags.input_tags.allow_nan = "density_estimator", True
        return tags

    def _scoring(self) -> Mixture:
        """Return the mixture whose E-step labels and scores rows."""
        return self.as_mixture()

    def _informative(self, X: Any, sample_weight: Any = None) -> tuple[Mixture, Rows]:
        """Return the mixture and the checked X, both without any constant columns."""
        mixture = self._scoring()
        rows = self._rows_like_fit(X, self.n_jobs, sample_weight)
        return informative(mixture, rows, vars(self).get("redundant_columns_", ()))

    def _ridge(self, d: int) -> Array | None:
        """Return `reg_covar` for each of d columns, or None if it is 0."""
        if np.ndim(self.reg_covar) == 0:
            amount = arrays.not_negative(self.reg_covar, "reg_covar")
            return np.full(d, amount) if amount else None
        ridge = arrays.as_parameter(self.reg_covar, "reg_covar", (d,))
        arrays.not_negative(ridge.min(), "reg_covar")
        return ridge if ridge.any() else None

    def _how_to_run(self) -> dict[str, Any]:
        """Return the parameters that every fit has, checked, as fields of Settings."""
        tol = None if self.tol is None else arrays.not_negative(self.tol, "tol")
        max_iter = arrays.whole_number(self.max_iter, "max_iter", 0)
        accelerate = arrays.one_of(self.accelerate, "accelerate", (True, False))
        interval = arrays.whole_number(self.verbose_interval, "verbose_interval", 1)
        verbose, n_init = self.verbose, self.n_init
        if not isinstance(verbose, bool):
            verbose = arrays.whole_number(verbose, "verbose", 0)
        if n_init is not None:
            n_init = arrays.whole_number(n_init, "n_init", 1)
        return {
            "init_method": arrays.one_of(self.init_params, "init_params", METHODS),
            "n_starts": n_init,
            "stopping": Stopping(tol, max_iter, accelerate),
            "report_every": interval if verbose else 0,
            "rng": arrays.generator(self.random_state),
        }
