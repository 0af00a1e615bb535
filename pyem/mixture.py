"""GaussianMixture: scikit-learn's interface, on the kernel."""

from collections.abc import Iterable
from typing import Any, ClassVar, Self

import numpy as np

from .covariance import form_named
from .display import Summary, outcome
from .errors import listed, warn
from .estimator import summaries
from .estimator.parameters import Parameters, checked_weights, informative
from .estimator.protocol import as_rows
from .fitting import fitter
from .fitting.partitions import METHODS
from .fitting.plan import Given, Plan, check_size
from .fitting.result import Fit, Iteration, count_parameters, criterion_of
from .fitting.tolerances import Stopping
from .gaussians import Mixture
from .rows import Array, arrays
from .rows.chunks import Rows

MOST_SAMPLED = 10**9  # numbers from one call of `sample`: 8 GB


class GaussianMixture(Parameters):
    """A mixture of Gaussians, fitted by EM. NaN and masked cells are missing values.

    Parameters
    ----------
    n_components : int
    covariance_type : "full", "tied", "diag", "tied-diag", "spherical", "tied-spherical"
        Or any of mclust's fourteen codes, such as "VVE".
    tol : float or None
        Stop when less than this much log-likelihood a point is left to gain. None
        chooses from 1e-10 to 1e-5 by the size of the data. 0 never stops early.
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
        Add a uniform component, for background and wild rows. Its label is -1.
    accelerate : bool
        Extrapolate between steps, where that raises the likelihood.
    random_state : int, Generator, RandomState or None
    warm_start : bool
        Start from the last fit.
    verbose, verbose_interval : int
        Show a progress bar, with the log-likelihood of every so many iterations.
    n_jobs : int or None
        Threads. None respects CPU affinity and OMP_NUM_THREADS. It changes no result.

    Attributes
    ----------
    weights_, means_, covariances_, precisions_, precisions_cholesky_ : arrays
    noise_weight_ : float
        What `weights_` leave of 1. With noise, `noise_box_` has its lows and highs.
    log_likelihood_ : float
        The total over the training data, under the fitted parameters.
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
        """A ready model. The arrays have the shapes of the fitted attributes."""
        model = cls(covariance_type=covariance_type, **params)
        model.weights_, model.means_, model.covariances_ = weights, means, covariances
        if noise_box is not None:
            model.noise, model.noise_box_ = True, noise_box
        model.n_components = model.as_mixture().k
        return model

    def fit(self, X: Any, y: None = None, sample_weight: Any = None) -> Self:
        """Fit to an array, data frame, memory map or Dask array. `y` is ignored."""
        rows = as_rows(X, sample_weight, self.n_jobs)
        plan = self.plan(rows.d)
        fit = fitter.fit(plan, plan.survey(rows))
        concerns = [*fit.notes(), *fit.problems()]
        self.adopt(fit, X)
        for concern in concerns:
            warn(*concern)
        return self

    def fit_predict(self, X: Any, y: None = None, sample_weight: Any = None) -> Array:
        return self.fit(X, y, sample_weight).predict(X)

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
        return self.as_mixture().each(
            "log_density", self._rows_like_fit(X, self.n_jobs)
        )

    def score(self, X: Any, y: None = None, sample_weight: Any = None) -> float:
        """The mean log-density of the rows."""
        mixture = self.as_mixture()
        rows = self._rows_like_fit(X, self.n_jobs, sample_weight)
        return mixture.log_likelihood(rows) / rows.total_weight

    def bic(self, X: Any, sample_weight: Any = None) -> float:
        """The Bayesian information criterion. Lower is better."""
        return self._criterion("bic", X, sample_weight)

    def aic(self, X: Any, sample_weight: Any = None) -> float:
        """Akaike's information criterion. Lower is better."""
        return self._criterion("aic", X, sample_weight)

    def icl(self, X: Any, sample_weight: Any = None) -> float:
        """BIC, plus a charge for rows whose component is in doubt. Lower is better."""
        return self._criterion("icl", X, sample_weight)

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
        if hasattr(self, "log_likelihood_"):
            title += f" {outcome(self.converged_, self.n_iter_)}"
            title += f" Log-likelihood {self.log_likelihood_:.3f}."
        if collapsed := getattr(self, "collapsed_", ()):
            title += f" Collapsed: {listed(list(map(str, collapsed)))}."
        rows = summaries.components(m, self._names())
        return Summary(title, rows, summaries.footnote(m.d))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.estimator_type, tags.input_tags.allow_nan = "density_estimator", True
        return tags

    def adopt(self, fit: Fit, X: Any = None) -> Self:
        """Take the fit of its `plan` to X. Nothing changes until nothing can fail."""
        history, run = fit.history(), fit.run
        self._hold(fit.restored(run.parameters))
        self._remember_columns(self.n_features_in_, X)
        vars(self).pop("_stream", None)
        self.history_, self.converged_ = history, run.converged
        self.log_likelihood_, self.n_iter_ = history[-1].log_likelihood, run.iterations
        self.collapsed_ = fit.numbered(run.parameters.collapsed)
        self.redundant_columns_, self._recent = fit.redundant, run.values[-50:]
        # scikit-learn reports the likelihood that each iteration started from.
        n = fit.survey.rows.total_weight
        self.lower_bounds_ = [step.log_likelihood / n for step in history[:-1]]
        self.lower_bound_ = (self.lower_bounds_ or [self.log_likelihood_ / n])[-1]
        return self

    def _informative(self, X: Any, sample_weight: Any = None) -> tuple[Mixture, Rows]:
        mixture = self.as_mixture()
        rows = self._rows_like_fit(X, self.n_jobs, sample_weight)
        return informative(mixture, rows, vars(self).get("redundant_columns_", ()))

    def _criterion(self, name: str, X: Any, sample_weight: Any) -> float:
        mixture, rows = self._informative(X, sample_weight)
        d = self.n_features_in_ - len(vars(self).get("redundant_columns_", ()))
        value = mixture.log_likelihood(rows, hard=name == "icl")
        return criterion_of(
            name, value, count_parameters(mixture, d, self._fixed()), rows
        )

    def _check_params(self) -> None:
        super()._check_params()
        if isinstance(self.fixed, list):  # JSON has no tuples.
            self.fixed = tuple(self.fixed)

    def _fixed(self) -> set[str]:
        names = self.fixed or ()
        if isinstance(names, str) or not isinstance(names, Iterable):
            names = [names]
        return {arrays.one_of(name, "fixed", vars(Given())) for name in names}

    def plan(self, d: int) -> Plan:
        """The parameters, checked for data in d columns, and ready to fit it."""
        k = arrays.whole_number(self.n_components, "n_components", 1)
        form = form_named(self.covariance_type)
        check_size(form, k, d)
        given, fixed, n_init = self._given(k, d), self._fixed(), self.n_init
        for name in fixed:
            if getattr(given, name) is None:
                raise ValueError(f"fixed={name!r} needs {name}_init to hold them at")
        noise = bool(arrays.one_of(self.noise, "noise", (True, False)))
        if noise and "weights" in fixed and np.sum(given.weights) > 1 - 1e-6:  # type: ignore[arg-type]
            raise ValueError(
                "fixed weights must sum to under 1, to leave some for noise"
            )
        tol = None if self.tol is None else arrays.not_negative(self.tol, "tol")
        max_iter = arrays.whole_number(self.max_iter, "max_iter", 0)
        accelerate = arrays.one_of(self.accelerate, "accelerate", (True, False))
        interval = arrays.whole_number(self.verbose_interval, "verbose_interval", 1)
        verbose = self.verbose
        if not isinstance(verbose, bool):
            verbose = arrays.whole_number(verbose, "verbose", 0)
        last = vars(self) if self.warm_start else {}
        return Plan(
            form=form,
            k=k,
            given=given,
            fixed=fixed,
            ridge=self._ridge(d),
            conjugate=bool(arrays.one_of(self.prior, "prior", (None, "conjugate"))),
            noise=noise,
            method=arrays.one_of(self.init_params, "init_params", METHODS),
            n_starts=None
            if n_init is None
            else arrays.whole_number(n_init, "n_init", 1),
            stopping=Stopping(tol, max_iter, accelerate),
            textbook=tol == 0 and given.means is not None,
            report_every=interval if verbose else 0,
            rng=arrays.generator(self.random_state),
            earlier=last.get("_recent", [last.get("log_likelihood_", np.nan)]),
            collapsed=[j for j in last.get("collapsed_", ()) if j < k],
        )

    def _ridge(self, d: int) -> Array | None:
        if np.ndim(self.reg_covar) == 0:
            amount = arrays.not_negative(self.reg_covar, "reg_covar")
            return np.full(d, amount) if amount else None
        ridge = arrays.as_parameter(self.reg_covar, "reg_covar", (d,))
        arrays.not_negative(ridge.min(), "reg_covar")
        return ridge if ridge.any() else None

    def _given(self, k: int, d: int) -> Given:
        form = form_named(self.covariance_type)
        warm = arrays.one_of(self.warm_start, "warm_start", (True, False))
        if warm and self.__sklearn_is_fitted__():
            last = self.as_mixture()
            if (last.form, last.k, last.d, last.box is None) != (
                form,
                k,
                d,
                not self.noise,
            ):
                raise ValueError(
                    "warm_start needs the last fit's n_components, covariance_type, "
                    "noise and number of columns"
                )
            return Given(
                last.weights.copy(), last.means.copy(), last.covariances.copy()
            )
        weights = means = covariances = None
        if self.weights_init is not None:
            weights = checked_weights(self.weights_init, "weights_init", k, self.noise)
        if self.means_init is not None:
            means = arrays.as_parameter(self.means_init, "means_init", (k, d))
        if self.covariances_init is not None:
            covariances = form.checked(self.covariances_init, "covariances_init", k, d)
        if self.precisions_init is not None:
            if covariances is not None:
                raise ValueError("give precisions_init or covariances_init, not both")
            precisions = form.checked(self.precisions_init, "precisions_init", k, d)
            covariances = form.inverse(precisions)
        return Given(weights, means, covariances)
