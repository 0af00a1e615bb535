"""How sure a fit is: bootstrap errors, and a test for one more component.

Both work by fitting many times. `bootstrap` refits to rows drawn from the data, and
`likelihood_ratio_test` to rows drawn from the model. This module checks the request and
holds the results. `fitting.resampling` and `fitting.likelihood_ratio` do the fits.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from .display import Summary
from .errors import warn
from .estimator import summaries
from .estimator.protocol import as_rows
from .fitting.fit import fit
from .fitting.labels import allowed_ranges
from .fitting.likelihood_ratio import Statistic
from .fitting.matching import matcher
from .fitting.resampling import Refitter, repeated
from .fitting.settings import MOST_NUMBERS
from .gaussians import Mixture
from .mixture import GaussianMixture
from .rows import Array, arrays
from .rows.chunks import Rows

MOST_RESAMPLES = 10**6


class Parts(NamedTuple):
    """An array for each kind of parameter.

    Each has the shape of the model's own attribute, after any leading axis.
    """

    weights: Array
    means: Array
    covariances: Array


@dataclass(frozen=True, repr=False)
class Bootstrap:
    """What `bootstrap` returns: every resample's estimates, and their spread."""

    estimates: Parts  # with a row for each resample
    names: list[str]  # of the columns

    @property
    def standard_errors(self) -> Parts:
        return Parts(*(part.std(axis=0, ddof=1) for part in self.estimates))

    def interval(self, level: float = 0.95) -> Parts:
        """Return percentile intervals. Each part has its lows, and then its highs."""
        if not 0 < arrays.not_negative(level, "level") < 1:
            raise ValueError(
                f"level must be between 0 and 1, such as 0.95, not {level!r}"
            )
        ends = (1 - level) / 2, (1 + level) / 2
        return Parts(*(np.quantile(part, ends, axis=0) for part in self.estimates))

    def summary(self) -> Summary:
        """Return the standard errors of the weights and means, as a small table."""
        weights, means, _ = self.standard_errors
        title = (
            "Standard errors of the weights and means, from "
            f"{len(self.estimates.weights):,} resamples."
        )
        return Summary(title, summaries.errors(weights, means, self.names))

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return self.summary().html()


@dataclass(frozen=True, repr=False)
class LikelihoodRatioTest:
    """What `likelihood_ratio_test` returns. Its null hypothesis is `n_components`."""

    n_components: int
    statistic: float  # twice the gain in log-likelihood
    simulated: Array  # the same, for each sample of the smaller model

    @property
    def p_value(self) -> float:
        """The share of the statistics, the data's among them, that are at least as large."""
        return float(1 + (self.simulated >= self.statistic).sum()) / (
            1 + len(self.simulated)
        )

    def __repr__(self) -> str:
        k = self.n_components
        return (
            f"{k} component(s) against {k + 1}: statistic {self.statistic:.3f}, p "
            f"= {self.p_value:.3g} from {len(self.simulated):,} resamples."
        )


def bootstrap(
    model: GaussianMixture,
    X: Any,
    n_resamples: int = 999,
    *,
    sample_weight: Any = None,
    labels: Any = None,
    random_state: Any = None,
    verbose: bool = True,
) -> Bootstrap:
    """Refit the model to rows drawn from X with replacement, on its `n_jobs` threads.

    X, `sample_weight` and `labels` are what it was fitted to. If `verbose`, a bar shows
    after the first second. Returns the estimates, in the order of the model's components.
    """
    if not isinstance(model, GaussianMixture):
        raise TypeError(
            f"bootstrap needs a GaussianMixture, not a {type(model).__name__}"
        )
    fitted, count = model.mixture_to_continue("bootstrap"), _count(n_resamples)
    rows = _in_memory(X, sample_weight)
    model.check_columns(X, rows.d)
    seen = getattr(model, "n_samples_seen_", rows.total_weight)
    if hasattr(model, "log_likelihood_") and not math.isclose(seen, rows.total_weight):
        warn(
            f"the model was fitted to {seen:,.10g} rows, and X has "
            f"{rows.total_weight:,.10g}. The errors will be those of a fit to X"
        )
    if count * (fitted.means.size + fitted.covariances.size) > MOST_NUMBERS:
        raise ValueError(
            f"{count:,} resamples of this model are over the limit of "
            f"{MOST_NUMBERS:,} numbers"
        )
    settings = replace(
        model.settings(rows.d),
        rng=arrays.generator(random_state),
        allowed=allowed_ranges(labels, rows.n, fitted.k),
        earlier_collapsed=getattr(model, "collapsed_", ()),
    )
    refitter, order_of = Refitter(settings, rows, fitted), matcher(fitted)
    # Fixed parts and labels say which component is which. Otherwise they may swap.
    may_swap = not settings.fixed and settings.allowed is None

    def estimates(rng: np.random.Generator, count: int) -> Iterator[Mixture]:
        for new in refitter.fits(rng, count):
            order = order_of(new) if may_swap else []
            yield new if order == sorted(order) else new.reordered(order)

    found = repeated(estimates, count, settings.rng, model.n_jobs, verbose)
    parts = zip(
        *((m.weights, m.means, m.structure.public(m.covariances)) for m in found)
    )
    return Bootstrap(Parts(*map(np.array, parts)), model.column_names())


def likelihood_ratio_test(
    X: Any,
    n_components: int,
    n_resamples: int = 999,
    *,
    covariance_type: str = "full",
    random_state: Any = None,
    n_jobs: int | None = None,
    verbose: bool = True,
) -> LikelihoodRatioTest:
    """Test k components against k + 1, by the parametric bootstrap (McLachlan, 1987).

    A small `p_value` says that k Gaussians do not explain X (n, d). The other
    arguments are as for GaussianMixture and `bootstrap`.
    """
    count, rows = _count(n_resamples), _in_memory(X, None)
    rng = arrays.generator(random_state)
    model = GaussianMixture(
        n_components, covariance_type=covariance_type, random_state=rng
    )
    null = fit(model.settings(rows.d), rows)
    for warning in null.problems(remedy="remove them"):
        warn(*warning)
    statistic = Statistic(null)
    observed = statistic.observed()
    simulated = repeated(statistic.simulated, count, rng, n_jobs, verbose)
    return LikelihoodRatioTest(null.settings.k, observed, np.array(simulated))


def _count(n_resamples: Any) -> int:
    """Return `n_resamples`, checked."""
    if arrays.whole_number(n_resamples, "n_resamples", 2) > MOST_RESAMPLES:
        raise ValueError(
            f"{n_resamples:,} resamples is over the limit of {MOST_RESAMPLES:,}"
        )
    return int(n_resamples)


def _in_memory(X: Any, sample_weight: Any) -> Rows:
    if arrays.is_dask(X):
        raise ValueError("resampling needs the rows on this machine: pass X.compute()")
    return as_rows(X, sample_weight, 1).without_empty()
