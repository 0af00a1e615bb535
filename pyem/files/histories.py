"""The parameters of every iteration of a fit, and the CSV files that hold them.

Such a sequence is called a trace. `trace_of` takes one from a fitted model, for the
plots and for `write_trace`, which serves `pyem fit --history`. `read_trace` serves
`pyem check`. It reads a trace that a student's program printed, in any language, so it
accepts many column names and works out how much each number was rounded.
"""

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


class TraceEntry(NamedTuple):
    """The mixture after one iteration of a fit. Iteration 0 is the start."""

    iteration: int
    mixture: Mixture
    log_likelihood: float


def trace_of(run: GaussianMixture) -> list[TraceEntry]:
    """Return a fitted model's `history_` as mixtures, in order.

    A long history keeps the parameters of only some iterations, and the others are left
    out. Raises ValueError if the model has no history, as when it was loaded.
    """
    last = run.as_mixture()
    if not hasattr(run, "history_"):
        raise ValueError(
            "this model has no history_: it was loaded or built, not fitted"
        )
    trace = []
    for i, (weights, means, covariances, log_likelihood, _) in enumerate(run.history_):
        if weights is None or means is None or covariances is None:
            continue
        covariances = covariances.reshape(last.scales.shape)
        mixture = Mixture(last.structure, weights, means, covariances, box=last.box)
        trace.append(TraceEntry(i, mixture, log_likelihood))
    return trace


def write_trace(
    trace: Sequence[TraceEntry], path: AnyPath, names: list[str] | None = None
) -> None:
    """Write a trace as CSV, with a row for each iteration and component.

    `names` are the names of the data's d columns. Covariances are written as standard
    deviations and, for the types that have them, correlations. docs/files.md lists the
    columns.
    """
    structure, d = trace[0].mixture.structure, trace[0].mixture.d
    names = names or default_names(d)
    pairs = list(combinations(range(d), 2)) if structure.correlated else []
    header = ["iteration", "component", "prior", *(f"mean_{name}" for name in names)]
    sigma_per_column = structure.diagonal(trace[0].mixture.covariances).shape[1] > 1
    header += [f"sigma_{name}" for name in names] if sigma_per_column else ["sigma"]
    header += [f"correlation_{names[a]}_{names[b]}" for a, b in pairs]
    with replacing(path) as file:
        file.write(csv_line([*header, "log_likelihood"]))
        for iteration, mixture, log_likelihood in trace:
            all_sigmas = np.sqrt(structure.diagonal(mixture.covariances))
            for j in range(mixture.k):
                index = 0 if structure.tied else j
                sigmas, matrix = all_sigmas[index], mixture.covariances[index]
                correlations = [
                    matrix[a, b] / (sigmas[a] * sigmas[b]) for a, b in pairs
                ]
                numbers = (
                    mixture.weights[j],
                    *mixture.means[j],
                    *sigmas,
                    *correlations,
                    log_likelihood,
                )
                file.write(csv_line([iteration, j, *map(float, numbers)]))


class SavedTrace(NamedTuple):
    """A trace of t iterations of k spherical Gaussians, as read from a file."""

    iterations: list[int]
    # Each component's mean, sigma and prior, with the shape (t, k, d + 2).
    tables: Array
    # How far each of those numbers may be from the value that the program held.
    rounding: Array
    # The log-likelihood printed in each row, with the shape (t, k), if there is one.
    log_likelihoods: Array | None
    # The rounding of the log-likelihoods. It is empty if there are none.
    their_rounding: Array


def read_trace(path: AnyPath, d: int) -> SavedTrace:
    """Read the trace of a mixture of spherical Gaussians in d dimensions.

    The table needs the columns iteration, component, prior, d means and sigma, and may
    also have a log-likelihood. With a header they are recognised by name, and without
    one they must come in that order. The rows may be in any order. Raises ValueError
    unless each component has one row in each of two or more consecutive iterations.
    """
    wanted = ["iteration", "component", "prior", *(["mean"] * d), "sigma"]
    # Any number of columns is expected, so that a column of iterations that counts from
    # 1 to n is not left out as an ID.
    table = read_table(path, counts=range(2**31))
    # `order` lists the file's column for each entry of `wanted`, and
    # `likelihood_column` is a list of one column or none.
    if names := table.columns:
        kinds = list(map(_column_kind, names))
        likelihood_column = [a for a, k in enumerate(kinds) if k == "log-likelihood"][
            :1
        ]
        order = [a for a, kind in enumerate(kinds) if kind in wanted]
        order.sort(key=lambda a: (wanted.index(str(kinds[a])), _coordinate(names[a])))
        has_columns = [kinds[a] for a in order] == wanted
    else:
        order = list(range(len(wanted)))
        likelihood_column = list(range(len(wanted), table.shape[1]))
        has_columns = table.shape[1] - len(wanted) in (0, 1)
    # A negative prior or sigma shows that the columns are not the expected ones.
    if not has_columns or table.data[0, order[2]] < 0 or table.data[0, order[-1]] < 0:
        raise ValueError(
            f"{path} needs these columns for {d}-D data: iteration, component, prior, "
            f"{', '.join(f'mean_{name}' for name in default_names(d))}, sigma"
        )

    rows = table.data[:, order + likelihood_column]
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

    rows, likelihoods = np.hsplit(rows, [len(order)])
    parts = rows[:, 3:-1], rows[:, -1:], rows[:, 2:3]  # the means, sigmas and priors
    k = len(components)
    shape = len(iterations), k, d + 2
    return SavedTrace(
        iterations.astype(int).tolist(),
        np.hstack(parts).reshape(shape),
        np.hstack([_rounding(part, k) for part in parts]).reshape(shape),
        likelihoods.reshape(shape[:2]) if likelihood_column else None,
        _rounding(likelihoods, k).reshape(shape[:2])
        if likelihood_column
        else likelihoods,
    )


def _coordinate(name: str) -> int:
    """Return a sort key for the coordinate in a name such as mean_y or mu2.

    A final x, y or z gives 0, 1 or 2, and a final number gives itself. Any other name
    gives 0.
    """
    match = re.search(r"(?:(?<![a-z])([xyz])|(\d+))$", name, re.I)
    return 0 if not match else int(match[2] or "xyz".index(match[1].lower()))


def _column_kind(name: str) -> str | None:
    """Return the quantity that a trace's column holds, by its name, or None."""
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
    """Return how far each printed value may be from the true one, in the same shape.

    That is half a unit in its last printed digit. The format is not known, and trailing
    zeros are lost in reading, so it is inferred from all the values together. It may
    have fixed the decimals, like %.4f, or the significant digits, like %.5g, and each
    value gets the coarser of the two. `k` is the number of components.
    """
    printed = [
        Decimal(repr(v)).normalize()
        for v in np.nan_to_num(values, posinf=0, neginf=0).ravel().tolist()
    ]
    decimals = max(-int(number.as_tuple().exponent) for number in printed)
    digits = max(len(number.as_tuple().digits) for number in printed)
    # Values that never change, such as priors fixed at 0.5, do not reveal the format.
    # Assume that at least three digits were printed.
    if len(set(printed)) <= k:
        decimals, digits = max(decimals, 3), max(digits, 3)
    exponents = [
        max(-decimals, number.adjusted() - digits + 1 if number else -99)
        for number in printed
    ]
    return 0.5 * 10.0 ** np.reshape(exponents, values.shape)
