"""What every fitted mixture can do, however it was fitted."""

from typing import Any, Self

import numpy as np

from ..display import Summary, outcome
from ..errors import listed
from ..fitting.partitions import METHODS
from ..fitting.tolerances import Stopping
from ..gaussians import Mixture
from ..rows import Array, arrays
from ..rows.chunks import Rows
from . import summaries
from .parameters import Parameters, informative

MOST_SAMPLED = 10**9  # numbers from one call of `sample`: 8 GB


class Density(Parameters):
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
        return self.fit(X, y, sample_weight, **more).predict(X)

    def predict(self, X: Any) -> Array:
        """Each row's likeliest component, or -1 for noise."""
        mixture, rows = self._informative(X)
        return mixture.each("labels", rows)

    def predict_proba(self, X: Any) -> Array:
        """P(component | row). Any noise comes last."""
        mixture, rows = self._informative(X)
        return mixture.each("posteriors", rows)

    def score_samples(self, X: Any) -> Array:
        """Each row's log-density."""
        return self._scoring().each("log_density", self._rows_like_fit(X, self.n_jobs))

    def score(self, X: Any, y: None = None, sample_weight: Any = None) -> float:
        """The mean log-density of the rows."""
        mixture = self._scoring()
        rows = self._rows_like_fit(X, self.n_jobs, sample_weight)
        return mixture.log_likelihood(rows) / rows.total_weight

    def impute(self, X: Any) -> Any:
        """A copy of X with each missing cell at its mean, given the rest of its row."""
        filled = self.as_mixture().impute(self._rows_like_fit(X, self.n_jobs))
        return arrays.shaped_like(X, filled)

    def sample(
        self, n_samples: int = 1, random_state: Any = None
    ) -> tuple[Array, Array]:
        """Independent rows, and the component of each.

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
        m = self.as_mixture()
        title = (
            f"{m.form.in_words(m.k, m.d)} "
            f"({m.form.name}){', with noise' * (m.box is not None)}."
        )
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
        """The mixture whose E-step labels and scores rows."""
        return self.as_mixture()

    def _informative(self, X: Any, sample_weight: Any = None) -> tuple[Mixture, Rows]:
        mixture = self._scoring()
        rows = self._rows_like_fit(X, self.n_jobs, sample_weight)
        return informative(mixture, rows, vars(self).get("redundant_columns_", ()))

    def _ridge(self, d: int) -> Array | None:
        if np.ndim(self.reg_covar) == 0:
            amount = arrays.not_negative(self.reg_covar, "reg_covar")
            return np.full(d, amount) if amount else None
        ridge = arrays.as_parameter(self.reg_covar, "reg_covar", (d,))
        arrays.not_negative(ridge.min(), "reg_covar")
        return ridge if ridge.any() else None

    def _how_to_run(self) -> dict[str, Any]:
        """The parameters that every fit has, checked, as fields of a Plan."""
        tol = None if self.tol is None else arrays.not_negative(self.tol, "tol")
        max_iter = arrays.whole_number(self.max_iter, "max_iter", 0)
        accelerate = arrays.one_of(self.accelerate, "accelerate", (True, False))
        interval = arrays.whole_number(self.verbose_interval, "verbose_interval", 1)
        verbose, n_init = self.verbose, self.n_init
        if not isinstance(verbose, bool):
            verbose = arrays.whole_number(verbose, "verbose", 0)
        return {
            "method": arrays.one_of(self.init_params, "init_params", METHODS),
            "n_starts": None
            if n_init is None
            else arrays.whole_number(n_init, "n_init", 1),
            "stopping": Stopping(tol, max_iter, accelerate),
            "report_every": interval if verbose else 0,
            "rng": arrays.generator(self.random_state),
        }
