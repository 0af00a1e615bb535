"""BayesianGaussianMixture: scikit-learn's interface, on the kernel."""

from typing import Any, ClassVar, Self

from .covariance import FORMS, Form, form_named
from .errors import ConvergenceWarning, warn
from .estimator import documents
from .estimator.density import Density
from .estimator.documents import Document
from .estimator.protocol import as_rows
from .fitting.plan import Plan, check_size
from .fitting.result import far_rows
from .fitting.variational import VariationalFitter
from .fitting.wild import wild_rows
from .gaussians import Mixture
from .gaussians.variational import Beliefs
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
        Each mean has so many rows at this point. None is 1, and the data's mean.
    degrees_of_freedom_prior, covariance_prior : float, array, or None
        Of the Wishart prior. None is the number of columns, and the data's covariance.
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
    converged_, n_iter_, lower_bound_, lower_bounds_, n_features_in_, feature_names_in_
        As in scikit-learn.
    """

    KIND = "BayesianGaussianMixture"
    FIELDS = "_built", "_counts", "_beliefs"
    REPORTS: ClassVar[dict[str, Any]] = {
        "converged": bool,
        "n_iter": int,
        "lower_bound": float,
        "lower_bounds": [float],
    }

    _counts: Array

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
        """Fit to an array, data frame, memory map or Dask array. `y` is ignored."""
        rows = as_rows(X, sample_weight, self.n_jobs)
        k = arrays.whole_number(self.n_components, "n_components", 1)
        form, start = (
            FORMS[arrays.one_of(self.covariance_type, "covariance_type", TYPES)],
            None,
        )
        check_size(form, k, rows.d)
        if (
            arrays.one_of(self.warm_start, "warm_start", (True, False))
            and self.__sklearn_is_fitted__()
        ):
            self.check_columns(X, rows.d)
            start = self.like_params("warm_start").replace(
                self._counts / self._counts.sum()
            )
        fitter = VariationalFitter(
            Plan(form, k, ridge=self._ridge(rows.d), **self._how_to_run()), rows
        )
        beliefs = self._priors(fitter)
        run = fitter.fit(beliefs, start)

        self._beliefs, self._counts = (
            beliefs,
            run.parameters.weights * rows.total_weight,
        )
        self._hold(run.parameters.replace(beliefs.weights(self._counts)))
        self._remember_columns(rows.d, X)
        vars(self).pop("_stream", None)
        # Each value is the bound of the iterate after it.
        self.converged_, self.n_iter_, self.lower_bounds_ = (
            run.converged,
            run.iterations,
            run.values[:-1],
        )
        self.lower_bound_ = (self.lower_bounds_ or run.values)[-1]
        wild, components = wild_rows(run.parameters, fitter.survey, None)
        if wild.size:
            warn(*far_rows(wild, components.tolist(), "remove them"))
        if not run.converged and run.iterations and run.tol:
            warn(
                f"the fit did not converge in {run.iterations} iterations. "
                "Raise max_iter",
                ConvergenceWarning,
            )
        return self

    def score_samples(self, X: Any) -> Array:
        """The E-step's normaliser for each row: a little under its log-density."""
        return super().score_samples(X) + self._tilted()[1]

    def score(self, X: Any, y: None = None, sample_weight: Any = None) -> float:
        """The mean of `score_samples`."""
        return super().score(X, y, sample_weight) + self._tilted()[1]

    @property
    def weight_concentration_(self) -> Array | tuple[Array, Array]:
        beliefs, counts = self._beliefs, self._counts
        return (
            beliefs.sticks(counts)
            if beliefs.process
            else beliefs.concentration + counts
        )

    @property
    def mean_precision_(self) -> Array:
        return self._beliefs.mean_precision + self._counts

    @property
    def degrees_of_freedom_(self) -> Array:
        form = self.as_mixture().form
        return form.public(self._beliefs.freedoms(form, self._counts))[()]

    weight_concentration_prior_ = property(lambda self: self._beliefs.concentration)
    mean_precision_prior_ = property(lambda self: self._beliefs.mean_precision)
    mean_prior_ = property(lambda self: self._beliefs.mean)
    degrees_of_freedom_prior_ = property(lambda self: self._beliefs.freedom)
    covariance_prior_ = property(lambda self: self._beliefs.covariance[0])

    def _priors(self, fitter: VariationalFitter) -> Beliefs:
        kind, plan, d = self.weight_concentration_prior_type, fitter.plan, fitter.rows.d
        mean, covariance = fitter.moments()
        given = [getattr(self, name) for name in PRIORS]
        priors = (
            default if value is None else value
            for value, default in zip(given, (1 / plan.k, 1, mean, d))
        )
        if self.covariance_prior is None:
            return fitter.made_proper(_checked(kind, d, *priors, covariance))
        return _checked(
            kind, d, *priors, _covariance(self.covariance_prior, plan.form, d)
        )

    def _tilted(self) -> tuple[Mixture, float]:
        mixture = self.as_mixture()
        return self._beliefs.tilted(mixture, self._counts)

    def _scoring(self) -> Mixture:
        return self._tilted()[0]

    def _fields(self, params: Document) -> Document:
        priors = {name: getattr(self, f"{name}_") for name in PRIORS}
        priors["type"] = WEIGHT_PRIORS[self._beliefs.process]
        return super()._fields(params) | {"counts": self._counts, "priors": priors}

    def _restore(self, document: Document) -> None:
        super()._restore(document)
        m, priors = self._built, document["priors"]
        self._counts = arrays.as_parameter(
            documents.numbers(document, "counts"), "counts", (m.k,)
        )
        arrays.not_negative(self._counts.min(), "counts")
        *others, covariance = (priors[name] for name in PRIORS)
        self._beliefs = _checked(
            priors["type"], m.d, *others, _covariance(covariance, m.form, m.d)
        )


def _covariance(values: Any, form: Form, d: int) -> Array:
    return form_named(form.untied).checked(values, "covariance_prior", 1, d)


def _checked(kind: Any, d: int, *priors: Any) -> Beliefs:
    concentration, precision, mean, freedom, covariance = priors
    kind = arrays.one_of(kind, "weight_concentration_prior_type", WEIGHT_PRIORS)

    def above(least: int, value: Any, name: str) -> float:
        if arrays.not_negative(value, name) <= least:
            raise ValueError(f"{name} should be greater than {least}, not {value!r}")
        return float(value)

    return Beliefs(
        kind == "dirichlet_process",
        above(0, concentration, "weight_concentration_prior"),
        above(0, precision, "mean_precision_prior"),
        arrays.as_parameter(mean, "mean_prior", (d,)),
        above(d - 1, freedom, "degrees_of_freedom_prior"),
        covariance,
    )
