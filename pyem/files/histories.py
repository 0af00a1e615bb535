"""A fit's path: a mixture for each iteration, and the CSV file that holds it."""

import re
from collections.abc import Sequence
from decimal import Decimal
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from ..display import default_names
from ..gaussians import Mixture
from ..mixture import GaussianMixture
from ..rows import Array
from .tables import read_table
from .writing import AnyPath, csv_line, replacing


class Moment(NamedTuple):
    iteration: int
    mixture: Mixture
    log_likelihood: float


def trace_of(run: GaussianMixture) -> list[Moment]:
    last = run.as_mixture()
    if not hasattr(run, "history_"):
        raise ValueError(
            "this model has no history_: it was loaded or built, not fitted"
        )
    return [
        Moment(
            i,
            Mixture(
                last.form,
                weights,
                means,
                covariances.reshape(last.scales.shape),
                box=last.box,
            ),
            log_likelihood,
        )
        for i, (weights, means, covariances, log_likelihood, _) in enumerate(
            run.history_
        )
        if weights is not None and means is not None and covariances is not None
    ]


def write_trace(
    trace: Sequence[Moment], path: AnyPath, names: list[str] | None = None
) -> None:
    """A row for each iteration and component, as docs/files.md describes."""
    form, d = trace[0].mixture.form, trace[0].mixture.d
    names = names or default_names(d)
    pairs = list(combinations(range(d), 2)) if form.correlated else []
    header = ["iteration", "component", "prior", *(f"mean_{name}" for name in names)]
    several = form.diagonal(trace[0].mixture.covariances).shape[1] > 1
    header += [f"sigma_{name}" for name in names] if several else ["sigma"]
    header += [f"correlation_{names[a]}_{names[b]}" for a, b in pairs]
    with replacing(path) as file:
        file.write(csv_line([*header, "log_likelihood"]))
        for iteration, m, log_likelihood in trace:
            all_sigmas = np.sqrt(form.diagonal(m.covariances))
            for j in range(m.k):
                own = 0 if form.tied else j
                sigmas, matrix = all_sigmas[own], m.covariances[own]
                correlations = [
                    matrix[a, b] / (sigmas[a] * sigmas[b]) for a, b in pairs
                ]
                numbers = (
                    m.weights[j],
                    *m.means[j],
                    *sigmas,
                    *correlations,
                    log_likelihood,
                )
                file.write(csv_line([iteration, j, *map(float, numbers)]))


class SavedTrace(NamedTuple):
    iterations: list[int]
    tables: Array  # iterations x k x (d + 2): each component's mean, sigma and prior
    rounding: Array  # how far each may be from what the program held
    log_likelihoods: Array | None  # iterations x k
    their_rounding: Array


def read_trace(path: AnyPath, d: int) -> SavedTrace:
    """A circular mixture's iterations, as any program may have printed them."""
    wanted = ["iteration", "component", "prior", *(["mean"] * d), "sigma"]
    table = read_table(path, counts=range(2**31))  # Its iterations may count 1 to n.
    order = list(range(len(wanted)))
    fits = table.shape[1] - len(wanted) in (0, 1)
    scores = list(range(len(wanted), table.shape[1]))
    if names := table.columns:
        kinds = list(map(_kind, names))
        scores = [a for a, kind in enumerate(kinds) if kind == "log-likelihood"][:1]
        order = [a for a, kind in enumerate(kinds) if kind in wanted]
        order.sort(key=lambda a: (wanted.index(str(kinds[a])), _coordinate(names[a])))
        fits = [kinds[a] for a in order] == wanted
    if not fits or (table.data[0, order[2]] < 0 or table.data[0, order[-1]] < 0):
        raise ValueError(
            f"{path} needs these columns for {d}-D data: iteration, component, prior, "
            f"{', '.join(f'mean_{name}' for name in default_names(d))}, sigma"
        )
    rows = table.data[:, order + scores]
    if not np.isfinite(rows[:, :2]).all():
        raise ValueError(f"{path}: a row lacks its iteration or its component")
    rows = rows[np.lexsort((rows[:, 1], rows[:, 0]))]
    iterations, components = np.unique(rows[:, 0]), np.unique(rows[:, 1])
    expected = list(product(iterations[0] + np.arange(len(iterations)), components))
    if len(iterations) < 2 or list(map(tuple, rows[:, :2])) != expected:
        raise ValueError(
            f"{path} needs one row for each component in each of two or more "
            "consecutive iterations"
        )
    rows, scored = np.hsplit(rows, [len(order)])
    parts = rows[:, 3:-1], rows[:, -1:], rows[:, 2:3]
    shape = len(iterations), len(components), d + 2
    return SavedTrace(
        iterations.astype(int).tolist(),
        np.hstack(parts).reshape(shape),
        np.hstack([_rounding(part, len(components)) for part in parts]).reshape(shape),
        scored.reshape(shape[:2]) if scores else None,
        _rounding(scored, len(components)).reshape(shape[:2]) if scores else scored,
    )


def _coordinate(name: str) -> int:
    """Which one a name such as mean_y or mu2 stands for; else 0."""
    match = re.search(r"(?:(?<![a-z])([xyz])|(\d+))$", name, re.I)
    return 0 if not match else int(match[2] or "xyz".index(match[1].lower()))


def _kind(name: str) -> str | None:
    patterns = {
        "log-likelihood": r"log.?(l|p)|ll|lnl|likelihood",
        "iteration": "iter|step|it$",
        "component": "comp|gauss|cluster|[jk]$",
        "prior": "prior|weight|pi?$",
        "mean": r"mean|mu|cent|[xyz]\d*$",
        "sigma": "sigma|s(t)?d",
    }
    return next((k for k, p in patterns.items() if re.match(p, name, re.I)), None)


def _rounding(values: Array, k: int) -> Array:
    """Half a unit in the last digit, whether the format was like %.4f or like %.5g."""
    printed = [
        Decimal(repr(v)).normalize()
        for v in np.nan_to_num(values, posinf=0, neginf=0).ravel().tolist()
    ]
    decimals = max(-int(number.as_tuple().exponent) for number in printed)
    digits = max(len(number.as_tuple().digits) for number in printed)
    if len(set(printed)) <= k:  # Values that never move, such as 0.5, show no format.
        decimals, digits = max(decimals, 3), max(digits, 3)
    last = [
        max(-decimals, number.adjusted() - digits + 1 if number else -99)
        for number in printed
    ]
    return 0.5 * 10.0 ** np.reshape(last, values.shape)
