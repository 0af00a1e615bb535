"""Choosing the number of components, the covariance type, and noise or none."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from math import inf, isnan, nan
from typing import Any, NamedTuple

from .covariance import FORMS, Form, form_named
from .display import Summary
from .errors import listed, warn
from .estimator.protocol import as_rows
from .fitting import noise as background
from .fitting.contest import Contest, Marks
from .fitting.plan import MOST_COMPONENTS, check_size
from .fitting.result import CRITERIA, Fit
from .fitting.screen import Model
from .fitting.survey import Survey
from .mixture import GaussianMixture
from .rows import arrays


class Candidate(NamedTuple):
    """The figures are NaN where there were too few points to fit."""

    n_components: int
    covariance_type: str
    log_likelihood: float
    bic: float
    aic: float
    collapsed: bool  # in some component
    ties: float = 0.0  # the criterion's gain from tied values, which ranking undoes
    icl: float = nan
    noise: bool = False
    lonely: bool = False  # It gives one row a Gaussian, and so comes last.
    box: float = 0.0  # what ranking charges for the sides of the noise's box


@dataclass(frozen=True)
class Selection:
    best: GaussianMixture
    table: list[Candidate]  # the best first
    criterion: str
    n_noise: int = 0  # rows that the best takes as noise
    noise_rows: Sequence[int] = ()  # the first 1,000 of them, counted from 0

    @property
    def fitted(self) -> list[Candidate]:
        return [row for row in self.table if not isnan(row.bic)]

    def mark(self, row: Candidate) -> float:
        """What the table is ranked by."""
        return getattr(row, self.criterion) + row.ties + row.box

    @property
    def mark_name(self) -> str:
        more = (
            f" + {n}"
            for n in ("ties", "box")
            if any(getattr(r, n) for r in self.fitted)
        )
        return self.criterion.upper() + "".join(more)

    @property
    def charges_matter(self) -> bool:
        """Whether the plain criterion would have chosen otherwise."""
        values = [getattr(row, self.criterion) for row in self.fitted]
        return values[0] > min(values)

    def summary(self, most: int = 10) -> Summary:
        """The winner in words, any noise, and so many rows of the table."""
        shown = [getattr(row, self.criterion) for row in self.fitted[:most]]
        charged = self.mark_name != (name := self.criterion.upper())
        ties, rows = charged and (self.charges_matter or shown != sorted(shown)), []
        for row in self.fitted[:most]:
            marks = [*row[2:5], row.icl] + [self.mark(row)] * ties
            kind = row.covariance_type + " + noise" * row.noise
            rows.append(
                [
                    str(row.n_components),
                    kind,
                    *(f"{m:.3f}" for m in marks),
                    "a lone row" if row.lonely else "collapsed" * row.collapsed,
                ]
            )
        header = ["k", "covariance", "log-likelihood", "BIC", "AIC", "ICL"]
        header += [self.mark_name] * ties + [""]
        m = self.best.as_mixture()
        title = f"{name} chose {m.form.in_words(m.k, m.d)} ({m.form.code})"
        title += ", with noise." if self.best.noise else "."
        if self.n_noise:
            names = listed(list(map(str, self.noise_rows)), self.n_noise)
            title += f"\nNoise takes {self.n_noise:,} row(s), counted from 0: {names}."
        return Summary(
            title,
            [header, *rows],
            f"({len(rows)} of {len(self.fitted)} models; lower is better)",
        )

    def __str__(self) -> str:
        return str(self.summary())

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return self.summary().html()


def select(
    X: Any,
    n_components: Iterable[int] | int = range(1, 10),
    covariance_types: Iterable[str] | str | None = None,
    *,
    criterion: str = "bic",
    noise: bool | str = "auto",
    sample_weight: Any = None,
    **params: Any,
) -> Selection:
    """Try every combination, and choose by "bic", "aic" or "icl".

    By default all fourteen covariance types are tried, with noise and without.
    `params` go to GaussianMixture.
    """
    if "covariance_type" in params:
        raise TypeError("select takes covariance_types, with an s: one, or a list")
    arrays.one_of(criterion, "criterion", CRITERIA)
    arrays.one_of(noise, "noise", ("auto", True, False))
    rows = as_rows(X, sample_weight, params.get("n_jobs"))
    grid = grid_of(n_components, covariance_types, rows.d, rows.observations)
    # All must be judged on the same columns, so the type that drops the most decides.
    k, form = max(grid, key=lambda pair: pair[1].correlated)
    survey = (
        GaussianMixture(k, covariance_type=form.name, **params)
        .plan(rows.d)
        .survey(rows)
    )
    selection, fit = choose(survey, grid, criterion, noise, params, X)
    if survey.redundancy:  # Any sum column adds to the winner's own figures.
        gain = selection.table[0].bic - selection.best.bic(X, sample_weight)
        selection.table[:] = (
            row._replace(
                log_likelihood=row.log_likelihood + gain * rows.unit / 2,
                **{name: getattr(row, name) - gain for name in CRITERIA},
            )
            for row in selection.table
        )
    count, first, wild, _ = background.taken(fit.run.parameters, survey.rows)
    if wild:
        names = listed([f"row {row}" for row in wild])
        warn(f"{names} (from 0): far from all the others, and so taken as noise")
    for concern in *fit.notes(), *fit.problems():
        warn(*concern)
    return replace(selection, n_noise=count, noise_rows=first)


def choose(
    survey: Survey,
    grid: list[tuple[int, Form]],
    criterion: str,
    noise: bool | str,
    params: dict[str, Any],
    X: Any = None,
) -> tuple[Selection, Fit]:
    """The table, and the best fit."""
    seed = params.get("random_state")
    if not isinstance(seed, int):  # Each fit needs the same seed, to be repeatable.
        seed = int(arrays.generator(seed).integers(2**31))

    def estimator(model: Model) -> GaussianMixture:
        options: dict[str, Any] = params | {"random_state": seed, "noise": model.noise}
        return GaussianMixture(model.k, covariance_type=model.form.name, **options)

    noises = (False, True) if noise == "auto" else (bool(noise),)
    if noise == "auto" and "weights" in (params.get("fixed") or ()):
        noises = (False,)
    models = [Model(k, form, noisy) for noisy in noises for k, form in grid]
    contest = Contest(
        survey, models, criterion, lambda m: estimator(m).plan(survey.width)
    )
    marks, fit = contest.run()
    table: dict[tuple[int, Form], Candidate] = {}
    for model, row in marks.items():
        table.setdefault(model[:2], _candidate(model, row))
    for k, form in grid:
        table.setdefault((k, form), Candidate(k, form.name, nan, nan, nan, True))
    best = estimator(next(iter(marks))).adopt(fit, X)
    return Selection(best, list(table.values()), criterion), fit


def _candidate(model: Model, row: Marks) -> Candidate:
    figures = row.log_likelihood, row.bic, row.aic, row.collapsed, row.ties, row.icl
    return Candidate(
        model.k, model.form.name, *figures, model.noise, row.lonely, row.box
    )


def grid_of(sizes: Any, names: Any, d: int, n: float = inf) -> list[tuple[int, Form]]:
    """Each model once. Of the default types, none that is far too large for n rows."""
    chosen = names is not None
    if not chosen:  # With one column, only the widths can differ.
        names = FORMS if d > 1 else ("full", "tied")
    forms = [
        form_named(name) for name in ([names] if isinstance(names, str) else names)
    ]
    sizes = (
        islice(sizes, MOST_COMPONENTS + 1) if isinstance(sizes, Iterable) else [sizes]
    )
    ks = sorted({arrays.whole_number(k, "n_components", 1) for k in sizes})
    if not (ks and forms):
        raise ValueError("select needs a number of components and a covariance type")
    grid: dict[tuple[int, str], tuple[int, Form]] = {}
    for k in ks:
        for form in forms:
            fits = (
                form.n_parameters(k, d) <= max(n * d / 3, 1)
                and form.rows_needed(k, d) <= n
            )
            if chosen or fits or form.code == "EII" or (d == 1 and form.tied):
                check_size(form, k, d)
                # One component shares nothing, and one column has no shape.
                same = form.untied if k == 1 else form.code
                same = same if d > 1 else "" if k == 1 else form.code[0]
                if (k, same) not in grid or form.name == form.untied:
                    grid[k, same] = k, form
    return list(grid.values())
