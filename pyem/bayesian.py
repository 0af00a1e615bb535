"""BayesianGaussianMixture: scikit-learn's interface to a variational Bayesian mixture.

The class checks the priors, fills in their defaults from the data, and hands the work to
`fitting.variational`. A fitted model keeps a `Mixture` and each component's count of
rows. With the priors, those determine the whole posterior, as `gaussians.variational`
explains, so scikit-learn's other attributes are computed from them when they are read.
"""

from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from .covariance import STRUCTURES, Structure, structure_named
from .errors import warn
from .estimator import documents
from .estimator.density import Density
from .estimator.documents import Document
from .estimator.protocol import as_rows
from .fitting import variational
from .fitting.columns import ColumnStatistics
from .fitting.fit import measure_columns, pose
from .fitting.redundancy import Redundancy
from .fitting.result import Fit
from .fitting.settings import Settings, check_size
from .fitting.variational import Scale
from .gaussians import Mixture
from .gaussians.variational import PriorParameters
from .rows import Array, arrays

TYPES = "full", "tied", "diag", "spherical"
WEIGHT_PRIORS = "dirichlet_distribution", "dirichlet_process"
PRIORS = [
    f"{name}_prior"
    for name in (
        "weight_concentration",
        "mean_precision",
        "mean",
        "degrees_of_freedom",
        "covariance",
    )
]


class BayesianGaussianMixture(Density):
    """A mixture fitted by variational Bayes, which empties the components it can spare.

    Parameters
    ----------
    n_components : int
        The most that it may use.
    covariance_type : "full", "tied", "diag" or "spherical"
    weight_concentration_prior_type : "dirichlet_process" or "dirichlet_distribution"
    weight_concentration_prior : float or None
        Lower values favour fewer components. None is 1 / n_components.
    mean_precision_prior, mean_prior : float, array, or None
        Each mean has so many rows at this point. None is the data's mean, and few enough
        rows to let the means lie where the clusters do; or 1, with a `covariance_prior`.
    degrees_of_freedom_prior, covariance_prior : float, array, or None
        Of the Wishart prior. None is the number of columns, or more if there are many,
        and that many times the covariance within the clusters.
    tol : float or None
        Stop when less than this much of the lower bound is left to gain. None chooses
        by the size of the data.
    n_init : int or None
        The number of starts. None takes from 3 to 6, by what they cost.
    reg_covar, max_iter, init_params, accelerate, random_state, warm_start, verbose,
    verbose_interval, n_jobs
        As for GaussianMixture.

    Attributes
    ----------
    weights_, means_, covariances_, precisions_, precisions_cholesky_ : arrays
    weight_concentration_, mean_precision_, degrees_of_freedom_
        The rest of the posterior. The priors are attributes too, as `mean_prior_` is.
    redundant_columns_ : list of int
        As for GaussianMixture.
    converged_, n_iter_, lower_bound_, lower_bounds_, n_features_in_, feature_names_in_
        As in scikit-learn.
    """

    KIND = "BayesianGaussianMixture"
    FIELDS = "_built", "_counts", "_priors"
    REPORTS: ClassVar[dict[str, Any]] = {
        "converged": bool,
        "n_iter": int,
        "lower_bound": float,
        "lower_bounds": [float],
        "redundant_columns": [int],
    }

    _counts: Array  # (k,): each component's weight of rows
    _priors: PriorParameters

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
        weight_concentration_prior_type: str = "dirichlet_process",
        weight_concentration_prior: float | None = None,
        mean_precision_prior: float | None = None,
        mean_prior: Any = None,
        degrees_of_freedom_prior: float | None = None,
        covariance_prior: Any = None,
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
        self.weight_concentration_prior_type = weight_concentration_prior_type
        self.weight_concentration_prior = weight_concentration_prior
        self.mean_precision_prior = mean_precision_prior
        self.mean_prior = mean_prior
        self.degrees_of_freedom_prior = degrees_of_freedom_prior
        self.covariance_prior = covariance_prior
        self.accelerate = accelerate
        self.random_state = random_state
        self.warm_start = warm_start
        self.verbose = verbose
        self.verbose_interval = verbose_interval
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: None = None, sample_weight: Any = None) -> Self:
        """Fit to X (n, d), and return the model. `y` is ignored.

        X may be an array, data frame, memory map or Dask array. `sample_weight` (n,)
        counts each row so many times.
        """
        rows = as_rows(X, sample_weight, self.n_jobs).without_empty()
        if rows.unit != 1:  # The posterior needs counts, which these weights cannot be.
            rows = rows.with_weights(rows.weights / rows.unit)
        k = arrays.whole_number(self.n_components, "n_components", 1)
        structure = STRUCTURES[
            arrays.one_of(self.covariance_type, "covariance_type", TYPES)
        ]
        check_size(structure, k, rows.d)
        start, warm = None, arrays.one_of(self.warm_start, "warm_start", (True, False))
        if warm and self.__sklearn_is_fitted__():
            self.check_columns(X, rows.d)
            last = self.mixture_to_continue("warm_start")
            start = last.replace(self._counts / self._counts.sum())

        settings = Settings(
            structure, k, ridge=self._ridge(rows.d), **self._how_to_run()
        )
        if self.covariance_prior is None:
            columns = measure_columns(settings, rows)
        else:  # The user's prior covers every column, and keeps the fit from collapsing.
            columns = ColumnStatistics.of(rows)
        kept = columns.redundancy.kept if columns.redundancy else np.arange(rows.d)
        priors_for = partial(self._with_defaults, settings, rows.d, kept, bool(start))
        run, priors = variational.solve(
            pose(settings, columns), priors_for, start and start.marginal(kept)
        )
        fit = Fit(settings, columns, run, None, keep_order=True)
        pending = [*fit.notes(), *fit.problems(remedy="remove them")]
        mixture = fit.restored(run.parameters)
        if columns.redundancy:
            priors = self._with_every_column(priors, columns.redundancy, structure)

        self._priors = priors
        self._counts = mixture.weights * rows.total_weight
        self._hold(mixture.replace(priors.mean_weights(self._counts)))
        self._remember_columns(rows.d, X)
        vars(self).pop("_stream", None)  # `sample` begins its random numbers afresh.
        self.redundant_columns_ = fit.redundant_columns
        self.converged_, self.n_iter_ = run.converged, run.iterations
        self.lower_bounds_ = run.values[:-1]  # Each is the bound of the next iterate.
        self.lower_bound_ = (self.lower_bounds_ or run.values)[-1]
        for warning in pending:
            warn(*warning)
        return self

    def score_samples(self, X: Any) -> Array:
        """Return the E-step's normaliser for each row, a little under its log-density."""
        return super().score_samples(X) + self._for_e_step()[1]

    def score(self, X: Any, y: None = None, sample_weight: Any = None) -> float:
        """Return the mean of `score_samples`."""
        return super().score(X, y, sample_weight) + self._for_e_step()[1]

    @property
    def weight_concentration_(self) -> Array | tuple[Array, Array]:
        if self._priors.stick_breaking:
            return self._priors.sticks(self._counts)
        return self._priors.concentration + self._counts

    @property
    def mean_precision_(self) -> Array:
        return self._priors.mean_precision + self._counts

    @property
    def degrees_of_freedom_(self) -> Array:
        structure = self.as_mixture().structure
        return structure.public(
            self._priors.posterior_degrees(structure, self._counts)
        )[()]

    weight_concentration_prior_ = property(lambda self: self._priors.concentration)
    mean_precision_prior_ = property(lambda self: self._priors.mean_precision)
    mean_prior_ = property(lambda self: self._priors.mean)
    degrees_of_freedom_prior_ = property(lambda self: self._priors.degrees_of_freedom)
    covariance_prior_ = property(lambda self: self._priors.covariance[0])

    def _with_defaults(
        self, settings: Settings, d: int, kept: Array, warm: bool, scale: Scale
    ) -> PriorParameters:
        """Return the checked priors for the `kept` of d columns.

        Each that is None gets its default. A `warm` start keeps the last fit's scale, so
        that the two fits raise the same bound.
        """
        structure = settings.structure
        concentration, precision, mean, degrees, covariance = (
            getattr(self, name) for name in PRIORS
        )
        if degrees is not None:
            degrees = _above(d - 1, degrees, "degrees_of_freedom_prior")
        if covariance is not None:  # Then the other defaults are scikit-learn's.
            degrees = degrees or d
            covariance = _covariance(covariance, structure, d)
            usual_precision = 1.0
        elif warm:
            degrees = degrees or self._priors.degrees_of_freedom
            covariance = structure.marginal(self._priors.covariance, kept)
            usual_precision = self._priors.mean_precision
        else:
            degrees = degrees or scale.strength * d
            covariance = degrees * scale.covariance
            usual_precision = scale.mean_precision
        if mean is not None:
            mean = arrays.as_parameter(mean, "mean_prior", (d,))[kept]
        return _checked(
            self.weight_concentration_prior_type,
            len(kept),
            1 / settings.k if concentration is None else concentration,
            usual_precision if precision is None else precision,
            scale.mean if mean is None else mean,
            degrees,
            covariance,
        )

    def _with_every_column(
        self, priors: PriorParameters, redundancy: Redundancy, structure: Structure
    ) -> PriorParameters:
        """Return the priors with the redundant columns put back, as a mixture's are."""
        degrees, untied = priors.degrees_of_freedom, STRUCTURES[structure.untied]
        one = Mixture(
            untied, np.ones(1), priors.mean[None], priors.covariance / degrees
        )
        one = redundancy.restore(one)
        return replace(priors, mean=one.means[0], covariance=degrees * one.covariances)

    def _for_e_step(self) -> tuple[Mixture, float]:
        mixture = self.as_mixture()  # This comes first, to say if there is no fit yet.
        d = mixture.d - len(getattr(self, "redundant_columns_", ()))
        return self._priors.for_e_step(mixture, self._counts, d)

    def _scoring(self) -> Mixture:
        return self._for_e_step()[0]

    def _fields(self, params: Document) -> Document:
        """Add the counts and the priors to a mixture's keys in a saved document."""
        priors = {name: getattr(self, f"{name}_") for name in PRIORS}
        priors["type"] = WEIGHT_PRIORS[self._priors.stick_breaking]
        return super()._fields(params) | {"counts": self._counts, "priors": priors}

    def _restore(self, document: Document) -> None:
        """Check and take those keys back."""
        super()._restore(document)
        mixture, priors = self._built, document["priors"]
        counts = documents.numbers(document, "counts")
        self._counts = arrays.as_parameter(counts, "counts", (mixture.k,))
        arrays.not_negative(self._counts.min(), "counts")
        *others, covariance = (priors[name] for name in PRIORS)
        covariance = _covariance(covariance, mixture.structure, mixture.d)
        self._priors = _checked(priors["type"], mixture.d, *others, covariance)


def _covariance(values: Any, structure: Structure, d: int) -> Array:
    """Return a user's `covariance_prior`, checked, with a leading axis of 1."""
    return structure_named(structure.untied).checked(values, "covariance_prior", 1, d)


def _above(least: int, value: Any, name: str) -> float:
    if arrays.not_negative(value, name) <= least:
        raise ValueError(f"{name} should be greater than {least}, not {value!r}")
    return float(value)


def _checked(kind: Any, d: int, *priors: Any) -> PriorParameters:
    """Return the priors, given in the order of PRIORS, or raise an error that names one."""
    concentration, precision, mean, degrees, covariance = priors
    kind = arrays.one_of(kind, "weight_concentration_prior_type", WEIGHT_PRIORS)
    return PriorParameters(
        kind == "dirichlet_process",
        _above(0, concentration, "weight_concentration_prior"),
        _above(0, precision, "mean_precision_prior"),
        arrays.as_parameter(mean, "mean_prior", (d,)),
        _above(d - 1, degrees, "degrees_of_freedom_prior"),
        covariance,
    )
