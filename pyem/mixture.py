"""GaussianMixture: scikit-learn's interface to a mixture fitted by EM.

The class checks its parameters and turns them into `Settings`, hands the work to
`fitting.fit`, and keeps the result as fitted attributes. Predicting, scoring and sampling
are inherited from `estimator.density`, which BayesianGaussianMixture shares.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np

from . import tuning
from .covariance import structure_named
from .errors import listed, warn
from .estimator.density import Density
from .estimator.parameters import checked_weights
from .estimator.protocol import as_rows
from .fitting import criteria, online
from .fitting.fit import fit as fit_mixture
from .fitting.labels import allowed_ranges
from .fitting.result import Fit, Iteration
from .fitting.settings import GivenStart, Settings, check_size
from .fitting.subsample import TooFewPoints
from .gaussians import Mixture, passes
from .gaussians.prior import BY_NAME as PRIORS
from .rows import Array, arrays
from .rows.chunks import Rows
from .rows.threads import thread_pool

PARTS = "weights", "means", "covariances"


class GaussianMixture(Density):
    """A mixture of Gaussians, fitted by EM. NaN and masked cells are missing values.

    Parameters
    ----------
    n_components : int
    covariance_type : "full", "tied", "diag", "tied-diag", "spherical", "tied-spherical"
        Or any of mclust's fourteen codes, such as "VVE".
    tol : float or None
        Stop when less than this much log-likelihood a point is left to gain. None
        chooses from 1e-10 to 1e-5 by the size of the data, and counts at least 300
        points for each parameter. 0 never stops early. With 0 and given means, or a
        warm start, the steps are the textbook's: a component that collapses just keeps
        its last covariance, and outliers are not looked for.
    reg_covar : float, or one for each column
        Added to every variance. Not needed for safety: see `collapsed_`.
    max_iter : int
    n_init : int or None
        The number of starts. None takes from 3 to 24, by what they cost.
    init_params : "auto", "kmeans", "k-means++", "random", "random_from_data", "nearest"
    weights_init, means_init, precisions_init, covariances_init : arrays or None
        Parts of the start. With means given, the rest is derived from them.
    fixed : any of "weights", "means", "covariances"
        Held at their starting values.
    prior : None or "conjugate"
        Maximise the posterior under a weak normal-inverse-Wishart prior.
    noise : bool
        Add a uniform component, for background and outliers. Its label is -1.
    accelerate : bool
        Extrapolate between steps, where that raises the likelihood. The short runs that
        choose among starts always do.
    random_state : int, Generator, RandomState or None
    warm_start : bool
        Start from the last fit.
    verbose, verbose_interval : int
        Show a progress bar, with the log-likelihood of every so many iterations.
    n_jobs : int or None
        Threads. None respects CPU limits and OMP_NUM_THREADS. It changes no result.

    Attributes
    ----------
    weights_, means_, covariances_, precisions_, precisions_cholesky_ : arrays
    noise_weight_ : float
        What `weights_` leave of 1. With noise, `noise_box_` has its lows and highs.
    log_likelihood_ : float
        The total over the training data, under the fitted parameters.
    n_samples_seen_ : float
        The weight of all the rows that it has learnt from. Set it on a model that was
        not fitted, or else `partial_fit` takes that to stand for 1,000 rows.
    history_ : list of Iteration
        The start, then each iteration.
    collapsed_, redundant_columns_ : lists of int
        Components that have no maximum-likelihood covariance, and so keep a
        regularised one; and columns that add nothing.
    converged_, n_iter_, lower_bound_, lower_bounds_, n_features_in_, feature_names_in_
        As in scikit-learn.
    """

    KIND = "GaussianMixture"
    REPORTS: ClassVar[dict[str, Any]] = {
        "log_likelihood": float,
        "converged": bool,
        "n_iter": int,
        "n_samples_seen": float,
        "lower_bound": float,
        "lower_bounds": [float],
        "collapsed": [int],
        "redundant_columns": [int],
    }

    log_likelihood_: float
    history_: list[Iteration]

    def __init__(
        self,
        n_components: int = 1,
        *,
        covariance_type: str = "full",
        tol: float | None = None,
        reg_covar: Any = 0.0,
        max_iter: int = 1000,
        n_init: int | None = None,
        init_params: str = "auto",
        weights_init: Any = None,
        means_init: Any = None,
        precisions_init: Any = None,
        covariances_init: Any = None,
        fixed: Iterable[str] | None = (),
        prior: str | None = None,
        noise: bool = False,
        accelerate: bool = True,
        random_state: Any = None,
        warm_start: bool = False,
        verbose: int = 0,
        verbose_interval: int = 10,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.covariance_type = covariance_type
        self.tol = tol
        self.reg_covar = reg_covar
        self.max_iter = max_iter
        self.n_init = n_init
        self.init_params = init_params
        self.weights_init = weights_init
        self.means_init = means_init
        self.precisions_init = precisions_init
        self.covariances_init = covariances_init
        self.fixed = fixed
        self.prior = prior
        self.noise = noise
        self.accelerate = accelerate
        self.random_state = random_state
        self.warm_start = warm_start
        self.verbose = verbose
        self.verbose_interval = verbose_interval
        self.n_jobs = n_jobs

    @classmethod
    def from_parameters(
        cls,
        weights: Any,
        means: Any,
        covariances: Any,
        covariance_type: str = "full",
        noise_box: Any = None,
        **params: Any,
    ) -> Self:
        """Return a model that is ready to use, without a fit.

        The arrays have the shapes of the fitted attributes. A `noise_box` (2, d) of lows
        and highs adds noise, which gets what the weights leave of 1. `params` are the
        constructor's.
        """
        model = cls(covariance_type=covariance_type, **params)
        model.weights_, model.means_, model.covariances_ = weights, means, covariances
        if noise_box is not None:
            model.noise, model.noise_box_ = True, noise_box
        model.n_components = model.as_mixture().k
        return model

    def fit(
        self, X: Any, y: None = None, sample_weight: Any = None, *, labels: Any = None
    ) -> Self:
        """Fit to X (n, d), and return the model. `y` is ignored.

        X may be an array, data frame, memory map or Dask array. `sample_weight` (n,)
        counts each row so many times. `labels` (n,) ties rows to components by their
        numbers, with -1 for a row whose component is unknown.
        """
        rows = as_rows(X, sample_weight, self.n_jobs)
        settings = self.settings(rows.d)
        settings = replace(settings, allowed=allowed_ranges(labels, rows.n, settings.k))
        with thread_pool():  # Looking for empty rows and for problems takes passes too.
            # Empty rows move no optimum, but they do shorten the textbook's steps.
            rows = rows if settings.textbook else rows.without_empty()
            fit = fit_mixture(settings, rows)
            pending = [*fit.notes(), *fit.problems()]
        self.adopt(fit, X)
        for warning in pending:
            warn(*warning)
        return self

    def partial_fit(self, X: Any, y: None = None, sample_weight: Any = None) -> Self:
        """Learn from one more batch X (n, d) by stepwise EM, and return the model.

        A model that is not yet fitted gets a whole `fit` of the batch.
        """
        if self.prior is not None:
            raise ValueError(
                "partial_fit does not go with prior, which is made from all the data"
            )
        if not self.__sklearn_is_fitted__():
            try:
                return self.fit(X, y, sample_weight)
            except TooFewPoints as error:
                raise ValueError(f"{error}: the first batch must be larger") from None
        rows = self._rows_like_fit(X, self.n_jobs, sample_weight).without_empty()
        assumed = max(tuning.ASSUMED_ROWS * rows.unit, rows.total_weight)
        seen = getattr(self, "n_samples_seen_", assumed)
        before = online.State(
            self.mixture_to_continue("partial_fit"),
            getattr(self, "collapsed_", []),
            getattr(self, "redundant_columns_", []),
        )
        rows, pending = online.examine(before, seen, rows)
        if rows.total_weight:  # The batch may have held nothing but an outlier.
            self._take_step(before, seen, rows)
        for warning in pending:
            warn(*warning)
        return self

    def _take_step(self, before: online.State, seen: float, rows: Rows) -> None:
        """Learn from a batch of rows, and update the fitted attributes."""
        after, log_likelihood = online.step(
            before, seen, rows, self._fixed(), self._ridge(rows.d)
        )
        self._hold(after.mixture)
        self.collapsed_, self.redundant_columns_ = after.collapsed, after.redundant
        self.n_samples_seen_ = seen + rows.total_weight
        self.n_iter_ = getattr(self, "n_iter_", 0) + 1
        self.lower_bound_ = log_likelihood / rows.total_weight
        # These described a whole fit, and are no longer true.
        for name in (
            "history_",
            "log_likelihood_",
            "lower_bounds_",
            "converged_",
            "_recent",
        ):
            vars(self).pop(name, None)

    def marginal(self, columns: Iterable[int | str]) -> GaussianMixture:
        """Return the mixture of only these columns, given by number or by name."""
        kept, mixture = self._column_numbers(columns), self.as_mixture()
        model = self._derived(mixture.marginal(kept), kept)
        constant = mixture.structure.uncorrelated(
            mixture.covariances, getattr(self, "redundant_columns_", [])
        )
        redundant = np.isin(kept, constant)
        if redundant.any() and not redundant.all():
            model.redundant_columns_ = np.flatnonzero(redundant).tolist()
        return model

    def condition(self, values: Mapping[Any, float]) -> GaussianMixture:
        """Return the mixture of the other columns, given some as {column: value}."""
        if not hasattr(values, "items"):
            raise ValueError("condition takes a dict, such as {1: 4.5}")
        columns, numbers = list(dict(values)), list(dict(values).values())
        given, mixture = self._column_numbers(columns), self.as_mixture()
        point = arrays.as_parameter(numbers, "the values", given.shape)
        rest = np.setdiff1d(np.arange(mixture.d), given)
        if not rest.size:
            raise ValueError("condition must leave at least one column without a value")
        weights = self.marginal(columns).predict_proba(point[None])[0, : mixture.k]
        return self._derived(
            mixture.conditional(given, point, rest, weights + 1e-300), rest
        )

    def bic(self, X: Any, sample_weight: Any = None) -> float:
        """The Bayesian information criterion. Lower is better."""
        return self._criterion("bic", X, sample_weight)

    def aic(self, X: Any, sample_weight: Any = None) -> float:
        """Akaike's information criterion. Lower is better."""
        return self._criterion("aic", X, sample_weight)

    def icl(self, X: Any, sample_weight: Any = None) -> float:
        """BIC, plus a charge for rows whose component is in doubt. Lower is better."""
        return self._criterion("icl", X, sample_weight)

    def adopt(self, fit: Fit, X: Any = None) -> Self:
        """Take a fit of this model's `settings` as its own. X gives the columns' names.

        Whatever can fail is done first, so that a failure leaves the model as it was.
        """
        history, run = fit.history(), fit.run
        self._hold(fit.restored(run.parameters))
        self._remember_columns(self.n_features_in_, X)
        vars(self).pop("_stream", None)  # `sample` begins its random numbers afresh.
        self.history_ = history
        self.converged_, self.n_iter_ = run.converged, run.iterations
        self.log_likelihood_ = history[-1].log_likelihood
        self.collapsed_ = fit.renumbered(run.parameters.collapsed_components)
        self.redundant_columns_ = fit.redundant_columns
        self._recent = run.values[-50:]  # A warm start tests convergence on these too.
        n = self.n_samples_seen_ = fit.columns.rows.total_weight
        # scikit-learn reports the likelihood that each iteration started from.
        self.lower_bounds_ = [step.log_likelihood / n for step in history[:-1]]
        self.lower_bound_ = (self.lower_bounds_ or [self.log_likelihood_ / n])[-1]
        return self

    def _column_numbers(self, columns: Iterable[int | str]) -> Array:
        """Return the numbers of distinct columns that a user has named or numbered."""
        self._require_fitted()
        names, d = list(getattr(self, "feature_names_in_", ())), self.n_features_in_
        keys = [columns] if isinstance(columns, str | Integral) else list(columns)
        for key in keys:
            choices = names if isinstance(key, str) else range(d)
            if key not in choices or isinstance(key, bool | np.bool_):
                named = f", or {listed(list(map(repr, names)))}" if names else ""
                raise ValueError(f"{key!r} is no column: give 0 to {d - 1}{named}")
        numbers = [
            names.index(key) if isinstance(key, str) else int(key) for key in keys
        ]
        if not 0 < len(numbers) == len({*numbers}):
            raise ValueError("give one or more columns, each once")
        return np.array(numbers)

    def _derived(self, mixture: Mixture, columns: Array) -> GaussianMixture:
        """Return a model that holds this mixture of some of this model's columns."""
        # Equal volumes, shapes or axes need not stay equal in fewer columns.
        structure = mixture.structure
        model = GaussianMixture.from_parameters(
            mixture.weights,
            mixture.means,
            structure.public(mixture.covariances),
            structure.untied if structure.equalities else structure.name,
            mixture.box,
            random_state=self.random_state,
            n_jobs=self.n_jobs,
        )
        if hasattr(self, "feature_names_in_"):
            model.feature_names_in_ = self.feature_names_in_[columns]
        if hasattr(self, "n_samples_seen_"):
            model.n_samples_seen_ = self.n_samples_seen_
        return model

    def _criterion(self, name: str, X: Any, sample_weight: Any) -> float:
        """Return the information criterion of this name, on X."""
        mixture, rows = self._informative(X, sample_weight)
        rows = rows.without_empty()
        d = self.n_features_in_ - len(getattr(self, "redundant_columns_", ()))
        parameters = criteria.count_parameters(mixture, d, self._fixed())
        value = passes.log_likelihood(mixture, rows, hard=name == "icl")
        return criteria.criterion(name, value, parameters, rows)

    def _check_params(self) -> None:
        super()._check_params()
        if isinstance(self.fixed, list):  # JSON has no tuples.
            self.fixed = tuple(self.fixed)

    def _fixed(self) -> set[str]:
        """Return the checked names in `fixed`, which may be one name or several."""
        names = self.fixed or ()
        if isinstance(names, str) or not isinstance(names, Iterable):
            names = [names]
        return {arrays.one_of(name, "fixed", PARTS) for name in names}

    def settings(self, d: int) -> Settings:
        """Return the parameters as a fit takes them, checked for data in d columns."""
        k = arrays.whole_number(self.n_components, "n_components", 1)
        structure = structure_named(self.covariance_type)
        check_size(structure, k, d)
        given, fixed = self._given(k, d), self._fixed()
        for name in fixed:
            if getattr(given, name) is None:
                raise ValueError(f"fixed={name!r} needs {name}_init to hold them at")
        noise = bool(arrays.one_of(self.noise, "noise", (True, False)))
        if noise and "weights" in fixed and np.sum(given.weights) > 1 - 1e-6:  # type: ignore[arg-type]
            raise ValueError(
                "fixed weights must sum to under 1, to leave some for noise"
            )
        last = vars(self) if self.warm_start else {}
        return Settings(
            structure=structure,
            k=k,
            given=given,
            fixed=fixed,
            ridge=self._ridge(d),
            prior=arrays.one_of(self.prior, "prior", (None, *PRIORS)),
            noise=noise,
            textbook=self.tol == 0 and given.means is not None,
            earlier_values=last.get("_recent", [last.get("log_likelihood_", np.nan)]),
            earlier_collapsed=[j for j in last.get("collapsed_", ()) if j < k],
            **self._how_to_run(),
        )

    def _given(self, k: int, d: int) -> GivenStart:
        """Return the parts of the start: the last fit's if warm, or else the `*_init`."""
        structure = structure_named(self.covariance_type)
        warm = arrays.one_of(self.warm_start, "warm_start", (True, False))
        if warm and self.__sklearn_is_fitted__():
            last = self.mixture_to_continue("warm_start")
            if last.d != d:
                raise ValueError(
                    f"warm_start needs the last fit's {last.d} column(s), not {d}"
                )
            return GivenStart(
                last.weights.copy(), last.means.copy(), last.covariances.copy()
            )
        weights = means = covariances = None
        if self.weights_init is not None:
            weights = checked_weights(self.weights_init, "weights_init", k, self.noise)
        if self.means_init is not None:
            means = arrays.as_parameter(self.means_init, "means_init", (k, d))
        if self.covariances_init is not None:
            covariances = structure.checked(
                self.covariances_init, "covariances_init", k, d
            )
        if self.precisions_init is not None:
            if covariances is not None:
                raise ValueError("give precisions_init or covariances_init, not both")
            precisions = structure.checked(
                self.precisions_init, "precisions_init", k, d
            )
            covariances = structure.inverse(precisions)
        return GivenStart(weights, means, covariances)
