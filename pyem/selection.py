"""`select`: choosing the number of components, the covariance type, and noise or none.

This module lists the models to try, and turns the outcome into a table for the user.
`fitting.model_choice` does the fitting and the ranking, by BIC, AIC or ICL.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from math import inf, isnan, nan
from typing import Any, NamedTuple

from . import tuning
from .covariance import STRUCTURES, Structure, structure_named
from .display import Summary
from .errors import listed, warn
from .estimator.protocol import as_rows
from .fitting.columns import ColumnStatistics
from .fitting.criteria import CRITERIA
from .fitting.fit import measure_columns
from .fitting.model_choice import Criteria, ModelChoice
from .fitting.model_search import Model
from .fitting.noise import noise_rows
from .fitting.result import Fit
from .fitting.settings import MOST_COMPONENTS, check_size
from .mixture import GaussianMixture
from .rows import arrays
from .rows.chunks import Rows

Grid = list[tuple[int, Structure]]  # each number of components and structure to try


class Candidate(NamedTuple):
    """One row of the table. Its figures are NaN if it could not be fitted."""

    n_components: int
    covariance_type: str
    log_likelihood: float
    bic: float
    aic: float
    collapsed: bool  # whether any component did
    ties: float = 0.0  # what the criterion gained from tied values, which ranking adds
    icl: float = nan
    noise: bool = False
    # Whether a Gaussian has too few rows to be a finding. Such a model is ranked last.
    lonely: bool = False
    box: float = 0.0  # what ranking adds for the sides of the noise's box


@dataclass(frozen=True)
class Selection:
    """What `select` returns: the best model, fitted, and a table of them all."""

    best: GaussianMixture
    table: list[Candidate]  # the best first
    criterion: str
    n_noise: int = 0  # the number of rows that the best takes as noise
    noise_rows: Sequence[int] = ()  # the first 1,000 of them, counted from 0

    @property
    def fitted(self) -> list[Candidate]:
        """The table without the models that could not be fitted."""
        return [row for row in self.table if not isnan(row.bic)]

    def ranking_value(self, row: Candidate) -> float:
        """Return what the table is ranked by: the criterion plus the two penalties."""
        return getattr(row, self.criterion) + row.ties + row.box

    @property
    def ranking_name(self) -> str:
        """A name for that, such as "BIC + ties", with only the penalties that occur."""
        penalties = [
            name
            for name in ("ties", "box")
            if any(getattr(row, name) for row in self.fitted)
        ]
        return " + ".join([self.criterion.upper(), *penalties])

    @property
    def penalties_matter(self) -> bool:
        """Whether the plain criterion would have chosen otherwise."""
        values = [getattr(row, self.criterion) for row in self.fitted]
        return values[0] > min(values)

    def summary(self, most: int = 10) -> Summary:
        """Return the winner in words, any noise, and so many rows of the table.

        The ranking value gets a column only if the criterion alone looks out of order.
        """
        name, shown = self.criterion.upper(), self.fitted[:most]
        values = [getattr(row, self.criterion) for row in shown]
        out_of_order = self.penalties_matter or values != sorted(values)
        extra = (
            [self.ranking_name] if self.ranking_name != name and out_of_order else []
        )
        rows = [["k", "covariance", "log-likelihood", "BIC", "AIC", "ICL", *extra, ""]]
        for row in shown:
            figures = [row.log_likelihood, row.bic, row.aic, row.icl]
            if extra:
                figures.append(self.ranking_value(row))
            kind = row.covariance_type + (" + noise" if row.noise else "")
            remark = (
                "a tiny group" if row.lonely else "collapsed" if row.collapsed else ""
            )
            rows.append(
                [str(row.n_components), kind, *(f"{x:.3f}" for x in figures), remark]
            )

        m = self.best.as_mixture()
        title = f"{name} chose {m.structure.in_words(m.k, m.d)} ({m.structure.code})"
        title += ", with noise." if self.best.noise else "."
        if self.n_noise:
            names = listed(list(map(str, self.noise_rows)), self.n_noise)
            title += f"\nNoise takes {self.n_noise:,} row(s), counted from 0: {names}."
        footnote = f"({len(shown)} of {len(self.fitted)} models; lower is better)"
        return Summary(title, rows, footnote)

    def __str__(self) -> str:
        return str(self.summary())

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return self.summary().html()


def select(
    X: Any,
    n_components: Iterable[int] | int | None = None,
    covariance_types: Iterable[str] | str | None = None,
    *,
    criterion: str = "bic",
    noise: bool | str = "auto",
    sample_weight: Any = None,
    **params: Any,
) -> Selection:
    """Fit every combination to X (n, d), and choose by "bic", "aic" or "icl".

    By default all fourteen covariance types are tried, with noise and without, and with
    1 to 9 components. Where more seem to be needed, that range grows, up to 36. `params`
    go to GaussianMixture.
    Returns a Selection, whose `best` is the fitted winner.
    """
    if "covariance_type" in params:
        raise TypeError("select takes covariance_types, with an s: one, or a list")
    arrays.one_of(criterion, "criterion", CRITERIA)
    arrays.one_of(noise, "noise", ("auto", True, False))
    rows = as_rows(X, sample_weight, params.get("n_jobs")).without_empty()
    if isinstance(covariance_types, Iterator):  # It may have to be read again.
        covariance_types = list(covariance_types)
    first_sizes = range(1, tuning.LARGEST_K[0] + 1)
    sizes = first_sizes if n_components is None else n_components
    grid = grid_of(sizes, covariance_types, rows.d, rows.observations)
    # All models must be compared on the same columns. A structure with correlations
    # drops the most, so if there is one, it decides.
    k, structure = max(grid, key=lambda pair: pair[1].correlated)
    model = GaussianMixture(k, covariance_type=structure.name, **params)
    columns = measure_columns(model.settings(rows.d), rows)
    choose_from = partial(
        choose, columns, criterion=criterion, noise=noise, params=params, X=X
    )
    if n_components is None:
        selection, fit = _with_growing_range(choose_from, covariance_types, rows)
    else:
        selection, fit = choose_from(grid)
    if columns.redundancy:
        # The winner's own `bic` counts any sum column. Shift the table to agree with it.
        gain = selection.table[0].bic - selection.best.bic(X, sample_weight)
        selection.table[:] = (
            row._replace(
                log_likelihood=row.log_likelihood + gain * rows.unit / 2,
                **{name: getattr(row, name) - gain for name in CRITERIA},
            )
            for row in selection.table
        )
    taken = noise_rows(fit.run.parameters, columns.rows)
    if taken.outliers:
        names = listed([f"row {row}" for row in taken.outliers])
        warn(f"{names} (from 0): far from all the others, and so taken as noise")
    for warning in *fit.notes(), *fit.problems():
        warn(*warning)
    return replace(selection, n_noise=taken.total, noise_rows=taken.first)


def _with_growing_range(
    choose_from: Callable[..., tuple[Selection, Fit]], names: Any, rows: Rows
) -> tuple[Selection, Fit]:
    """Choose k from the first of `tuning.LARGEST_K`'s ranges that is long enough.

    A range is too short if the best model has its largest k. But on a regular grid of
    many groups, a few long Gaussians can beat any that the range allows. So one simple
    model of each larger limit is tried as well, as a probe, and the range grows if that
    wins.
    """
    needed = 0
    for most in tuning.LARGEST_K:
        if most < needed:
            continue
        grid = grid_of(range(1, most + 1), names, rows.d, rows.observations)
        simple = STRUCTURES["tied-diag"] if names is None else grid[-1][1]
        probes = [(k, simple) for k in tuning.LARGEST_K if k > most]
        selection, fit = choose_from(grid, probes=probes)
        # A probe has components to spare, so a tiny group must not count against it.
        probed = [row for row in selection.fitted if row.n_components > most]
        leader = min([selection.table[0], *probed], key=selection.ranking_value)
        needed = leader.n_components
        if needed < most:
            table = [row for row in selection.table if row.n_components <= most]
            return replace(selection, table=table), fit
    warn(
        f"the best model has {needed} components, the most that are tried by default. "
        "To try more, give a range"
    )
    return selection, fit


def choose(
    columns: ColumnStatistics,
    grid: Grid,
    criterion: str,
    noise: bool | str,
    params: dict[str, Any],
    X: Any = None,
    probes: Sequence[tuple[int, Structure]] = (),
) -> tuple[Selection, Fit]:
    """Choose among the grid's models, for the rows of `columns`, and give no warnings.

    Returns the selection and the winner's fit. X only gives the columns' names.
    `probes` are as in `ModelChoice`.
    """
    seed = params.get("random_state")
    if not isinstance(seed, int):  # Each fit needs the same seed, to be repeatable.
        seed = int(arrays.generator(seed).integers(2**31))

    def estimator(model: Model) -> GaussianMixture:
        options: dict[str, Any] = params | {"random_state": seed, "noise": model.noise}
        return GaussianMixture(model.k, covariance_type=model.structure.name, **options)

    noises = (False, True) if noise == "auto" else (bool(noise),)
    if noise == "auto" and "weights" in (params.get("fixed") or ()):
        noises = (False,)
    models = [Model(k, structure, noisy) for noisy in noises for k, structure in grid]
    d = columns.original_rows.d
    larger = [Model(k, structure, noises[0]) for k, structure in probes]
    choice = ModelChoice(
        columns, models, criterion, lambda model: estimator(model).settings(d), larger
    )
    ranked, fit = choice.run()

    # The table has the better of each model with noise and without.
    table: dict[tuple[int, Structure], Candidate] = {}
    for model, figures in ranked.items():
        table.setdefault((model.k, model.structure), _candidate(model, figures))
    for k, structure in grid:
        table.setdefault(
            (k, structure), Candidate(k, structure.name, nan, nan, nan, True)
        )
    best = estimator(next(iter(ranked))).adopt(fit, X)
    return Selection(best, list(table.values()), criterion), fit


def _candidate(model: Model, figures: Criteria) -> Candidate:
    fields = figures._asdict()
    fields["lonely"] = fields.pop("has_tiny_group")
    return Candidate(model.k, model.structure.name, noise=model.noise, **fields)


def grid_of(sizes: Any, names: Any, d: int, n: float = inf) -> Grid:
    """Return the models that a user's `n_components` and `covariance_types` ask for.

    They are sorted by k, and models that are the same in d columns appear once. If
    `names` is None, every structure is tried that is not far too large for n rows.
    """
    by_default = names is None
    if by_default:  # With one column, only the widths can differ.
        names = STRUCTURES if d > 1 else ("full", "tied")
    structures = [
        structure_named(name) for name in ([names] if isinstance(names, str) else names)
    ]
    sizes = (
        islice(sizes, MOST_COMPONENTS + 1) if isinstance(sizes, Iterable) else [sizes]
    )
    ks = sorted({arrays.whole_number(k, "n_components", 1) for k in sizes})
    if not (ks and structures):
        raise ValueError("select needs a number of components and a covariance type")
    grid: dict[tuple[int, str], tuple[int, Structure]] = {}
    for k in ks:
        for structure in structures:
            if by_default and _is_too_large(structure, k, d, n):
                continue
            check_size(structure, k, d)
            key = k, _what_matters(structure, k, d)
            # Of structures that come to the same, prefer the one with no constraints.
            if key not in grid or structure.name == structure.untied:
                grid[key] = k, structure
    return list(grid.values())


def _is_too_large(structure: Structure, k: int, d: int, n: float) -> bool:
    """Return whether n rows are far too few. The simplest structure is always tried."""
    if structure.code == "EII" or (d == 1 and structure.tied):
        return False
    most = max(n * d / tuning.CELLS_PER_PARAMETER, 1)
    return structure.n_parameters(k, d) > most or structure.rows_needed(k, d) > n


def _what_matters(structure: Structure, k: int, d: int) -> str:
    """Return a text that is equal for structures that give the same model.

    One component has nothing to share, and one column has no shape or orientation.
    """
    if d == 1:
        return "" if k == 1 else structure.code[0]
    return structure.untied if k == 1 else structure.code
