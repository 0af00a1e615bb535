"""The still pictures."""

from collections.abc import Iterable, Sequence
from itertools import combinations, product
from numbers import Real
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np

from ..display import default_names
from ..estimator.labels import known_labels
from ..files.writing import AnyPath, replacing
from ..rows import Array
from ..rows.arrays import column_names
from .drawing import (
    BELL,
    CIRCLE,
    GREY,
    bin_edges,
    blend,
    colour,
    equal_axes,
    legend,
    name_axes,
    placed,
    shown,
    some_rows,
)
from .mixtures import Drawn, drawn, drawn_run

MOST_POINTS, MOST_COLUMNS = 5000, 6


def mixture(
    model: Any, X: Any = None, ax: Any = None, columns: Sequence[int] | None = None
) -> Any:
    """A GaussianMixture, a list of Gaussians or (means, sigmas, priors), over its data.

    One column gives a histogram, and two give ellipses at 1 and 2 sigma. More give
    every pair, by default of the first six, on a grid that takes the place of `ax`.
    """
    m = drawn(model)
    columns = range(min(m.d, MOST_COLUMNS)) if columns is None else columns
    if not len(columns) or len(set(columns) & set(range(m.d))) < len(columns):
        raise ValueError(f"columns must be different numbers from 0 to {m.d - 1}")
    names, ax = _names(model, X, m.d), _axes(ax)
    points = _points(X, m.d, 10**6 if len(columns) == 1 else MOST_POINTS)
    if m.box is not None:  # A wild row would leave no room for the rest.
        points = points[~((points < m.box[0]) | (points > m.box[1])).any(axis=1)]
    if len(columns) == 1:
        return _histogram(ax, m, points[:, columns[0]], columns[0], names, range(m.k))
    colours = blend(m.posteriors(points))
    return _pairs(ax, m, points, colours, columns, names, range(m.k))


def trails(run: Any, X: Any = None, ax: Any = None) -> Any:
    """How the Gaussians moved, in a fitted model or in a list of what `mixture` takes.

    The start is dashed and the end solid. Above 2-D, it shows the first two columns.
    """
    mixtures = drawn_run(run)
    first, last, ax = mixtures[0], mixtures[-1], _axes(ax)
    names, points = _names(run, X, last.d), _points(X, last.d, MOST_POINTS)
    columns, unit = ((0,), BELL) if last.d == 1 else ((0, 1), CIRCLE)
    if last.d == 1:
        _histogram(ax, last, points[:, 0], 0, names, range(last.k))
    else:
        _scatter(ax, points[:, :2], GREY)
        name_axes(ax, *names[:2], equal=equal_axes(points[:, :2]))
    maps = np.array([m.outlines(columns) for m in mixtures])
    for j in range(first.k):
        path = maps[:, j, 2] + (maps[:, j, 1] if last.d == 1 else 0)
        ax.plot(*placed(unit, maps[0, j]).T, "--", color=colour(j), lw=1)
        ax.plot(*placed(unit, maps[-1, j]).T, color=colour(j), lw=2.5)
        ax.plot(*path.T, ".-", color=colour(j), lw=1.5, ms=5)
        ax.plot(*path[0], "o", color=colour(j), mfc="white", ms=9, mew=2)
        ax.plot(*path[-1], "o", color=colour(j), mec="white", ms=10)
    keys = [
        ax.plot([], [], style, color="dimgrey", mfc=face)[0]
        for style, face in (("o--", "white"), (".-", "dimgrey"), ("o-", "dimgrey"))
    ]
    end = "end" if last.d == 1 else "end (at 1 sigma)"
    above = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "frameon": False}
    legend(ax, keys, ["start", "iterations", end], ncols=3, fontsize="small", **above)
    return ax


def likelihood(
    run: Any, ax: Any = None, *, label: str | None = None, X: Any = None
) -> Any:
    """The log-likelihood by iteration. Each run on the same axes gets its own look.

    `run` is a fitted model, an `em.Run`, numbers, or with X what `trails` takes.
    """
    steps = getattr(run, "history_", None) or getattr(run, "history", run)
    steps = list(steps) if isinstance(steps, Iterable) else [None]
    values = [getattr(step, "log_likelihood", step) for step in steps]
    if not all(isinstance(value, Real) for value in values):
        mixtures = drawn_run(run if hasattr(run, "as_mixture") else steps)
        if X is None:
            raise ValueError("to score these parameters, pass the points too: X=points")
        values = [m.log_likelihood(X) for m in mixtures]
    ax = _axes(ax)
    j = len(ax.lines)
    marker = "os^Dv"[j % 5] if len(values) <= 100 else ""
    dashes = ("-", "--", "-.")[j % 3]
    ax.plot(values, marker + dashes, color=colour(j), lw=2, ms=4, label=label)
    if named := [
        line for line in ax.lines if not line.get_label().startswith("_child")
    ]:
        legend(ax, named, [line.get_label() for line in named])
    ax.xaxis.get_major_locator().set_params(integer=True)
    name_axes(ax, "iteration", "log-likelihood")
    return ax


def bic(selection: Any, ax: Any = None) -> Any:
    """`select`'s table: a line for each covariance type, and a ring on the winner.

    Models with noise have hollow marks and lines of their own.
    """
    ax, rows = _axes(ax), selection.fitted
    if rows[0].noise:  # Those without it may be hopeless, and far off the scale.
        rows = [row for row in rows if row.noise]
    sound, names = sorted(rows), list(dict.fromkeys(r.covariance_type for r in rows))
    height = (
        selection.mark if selection.charges_matter else attrgetter(selection.criterion)
    )
    noises = sorted({row.noise for row in rows})
    for (j, name), noise in product(enumerate(names), noises):
        own = [row for row in sound if row.covariance_type == name]
        line = [
            (r.n_components, height(r) if r.noise == noise else np.nan) for r in own
        ]
        style = {"marker": "osD^v*P"[j % 7], "ms": 5, "lw": 1.2, "color": colour(j)}
        style |= {"mfc": "white", "ls": ":"} if noise else {}
        ax.plot(*zip(*line), label=name if noise == noises[0] else None, **style)
    if noises[-1]:
        ax.plot([], [], "o:", color="grey", mfc="white", ms=5, label="with noise")
    best = selection.table[0]
    ax.plot(best.n_components, height(best), "ko", mfc="none", ms=18, mew=2)
    ax.xaxis.get_major_locator().set_params(integer=True)
    ax.legend(ncols=1 + len(names) // 7, fontsize="small")
    name = (
        selection.mark_name if selection.charges_matter else selection.criterion.upper()
    )
    name_axes(ax, "components", f"{name} (lower is better)")
    return ax


def boundary(classifier: Any, X: Any, y: Any, ax: Any = None) -> Any:
    """Two columns of labelled data, and where a classifier divides them.

    `classifier` has a `predict` method, or is a function from rows to labels.
    """
    points, ax = _points(X, 2, MOST_POINTS), _axes(ax)
    labels, known = known_labels(y, len(y))
    shown = some_rows(len(y), MOST_POINTS)
    kinds, labels, known = (
        np.unique(labels),
        labels[known.cumsum()[shown] - 1],
        known[shown],
    )
    low, high = np.nanmin(points, axis=0), np.nanmax(points, axis=0)
    margin = np.where(high > low, 0.06 * (high - low), 1)
    grid = np.meshgrid(*np.linspace(low - margin, high + margin, 300).T)
    predict = getattr(classifier, "predict", classifier)
    regions = np.reshape(predict(np.dstack(grid).reshape(-1, 2)), grid[0].shape)
    kinds = np.unique(np.append(kinds, np.unique(regions)))
    for j, name in enumerate(kinds):
        inside = (regions == name).astype(float)
        if inside.any():
            ax.contourf(*grid, inside, [0.5, 1.5], colors=[colour(j)], alpha=0.13)
        if 0 < inside.mean() < 1:
            ax.contour(*grid, inside, [0.5], colors="black", linewidths=1.2)
    if not known.all():
        _scatter(ax, points[~known], "silver", ".", len(points))
    dots = [
        _scatter(
            ax, points[known & (labels == name)], colour(j), "o^sDv"[j % 5], len(points)
        )
        for j, name in enumerate(kinds)
    ]
    legend(ax, dots, list(map(str, kinds)), markerscale=1.5)
    name_axes(ax, *_names(classifier, X, 2), equal=equal_axes(points))
    return ax


def classes(classifier: Any, X: Any, y: Any, ax: Any = None) -> Any:
    """A MixtureClassifier over its data: the boundary in 2-D, else its Gaussians."""
    d, ax = classifier.n_features_in_, _axes(ax)
    if d == 2:
        return boundary(classifier, X, y, ax)
    names, points = _names(classifier, X, d), _points(X, d, MOST_POINTS)
    joined = drawn(classifier)
    sizes = [len(model.weights_) for model in classifier.mixtures_]
    owners = np.repeat(np.arange(len(sizes)), sizes).tolist()
    if d == 1:
        axes = first = _histogram(ax, joined, points[:, 0], 0, names, owners)
    else:
        labels = np.asarray(y)[some_rows(len(y), MOST_POINTS)]
        colours = blend(labels[:, None] == classifier.classes_)
        axes = _pairs(
            ax, joined, points, colours, range(min(d, MOST_COLUMNS)), names, owners
        )
        first = axes[0]
    keys = [first.plot([], [], color=colour(j), lw=3)[0] for j in range(len(sizes))]
    outside = {"loc": "upper left", "bbox_to_anchor": (1.05, 1)} if d > 1 else {}
    legend(first, keys, list(map(str, classifier.classes_)), **outside)
    first.get_legend().set_in_layout(d == 1)
    return axes


def mistakes(training: Any, ax: Any = None) -> Any:
    """The error curve of a Perceptron, or of what `train_perceptron` returns."""
    ax = _axes(ax)
    for j, (name, meaning) in enumerate(
        (("mistakes", "mistakes during the epoch"), ("errors", "errors after it"))
    ):
        counts = getattr(training, f"{name}_", None) or getattr(training, name)
        epochs = range(1, len(counts) + 1)
        ax.plot(
            epochs, counts, ("-", ".--")[j], color=colour(j), lw=2 - j, label=meaning
        )
    ax.set_ylim(bottom=0)
    ax.xaxis.get_major_locator().set_params(integer=True)
    ax.legend()
    name_axes(ax, "epoch", "points classified wrongly")
    return ax


def save(figure: Any, path: AnyPath) -> None:
    """Write a figure whole or not at all, in the format that its suffix names."""
    with replacing(path, "wb") as file:
        figure.savefig(file, format=Path(path).suffix[1:].lower(), dpi=150)


def _pairs(
    ax: Any,
    m: Drawn,
    points: Array,
    colours: Array,
    columns: Sequence[int],
    names: list[str],
    owners: Sequence[int],
) -> Any:
    """Two columns on `ax`, or every pair of more on a triangle of axes in its place."""
    figure, size, axes = ax.figure, len(columns) - 1, []
    if size > 1:
        grid = ax.get_subplotspec().subgridspec(size, size)
        ax.remove()
    for p, q in combinations(range(len(columns)), 2):
        a, b = columns[p], columns[q]
        ax = figure.add_subplot(grid[q - 1, p]) if size > 1 else ax
        _scatter(ax, points[:, [a, b]], colours)
        _ellipses(ax, m, (a, b), owners)
        name_axes(
            ax, names[a], names[b], equal=size == 1 and equal_axes(points[:, [a, b]])
        )
        if size > 1:
            ax.label_outer()
        axes.append(ax)
    return np.array(axes) if size > 1 else ax


def _axes(ax: Any) -> Any:
    if ax is not None:
        if not hasattr(ax, "plot") or not hasattr(ax, "figure"):
            raise ValueError(f"ax must be matplotlib axes, not {type(ax).__name__}")
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]


def _names(model: Any, X: Any, d: int) -> list[str]:
    return column_names(X) or list(
        getattr(model, "feature_names_in_", default_names(d))
    )


def _points(X: Any, d: int, most: int) -> Array:
    points = np.empty((0, d)) if X is None else shown(X, most)
    if points.shape[1] != d:
        raise ValueError(f"this plot needs {d} column(s), but X has {points.shape[1]}")
    return points


def _scatter(
    ax: Any, points: Array, colours: Any, marker: str = "o", n: int = 0
) -> Any:
    size = np.clip(10_000 / max(n, len(points), 1), 3, 16)
    return ax.scatter(*points.T, s=size, color=colours, marker=marker, alpha=0.7, lw=0)


def _ellipses(
    ax: Any, m: Drawn, columns: tuple[int, int], owners: Sequence[int]
) -> None:
    """`owners` numbers each component's colour."""
    for j, outline in zip(owners, m.outlines(columns)):
        ax.plot(*placed(CIRCLE, outline).T, color=colour(j), lw=2.2)
        ax.plot(*placed(2 * CIRCLE, outline).T, color=colour(j), lw=0.8)


def _histogram(
    ax: Any,
    m: Drawn,
    values: Array,
    column: int,
    names: list[str],
    owners: Sequence[int],
) -> Any:
    values = values[np.isfinite(values)]
    if len(values):
        ax.hist(values, bin_edges(values), density=True, color="#D0D0D0")
    maps = m.outlines((column,))
    bells = [placed(BELL, outline) for outline in maps]
    xs = np.sort(np.concatenate([bell[:, 0] for bell in bells]))
    total = sum(np.interp(xs, bell[:, 0], bell[:, 1], 0, 0) for bell in bells)
    if m.box is not None:
        total = total + (1 - m.weights.sum()) / np.ptp(m.box[:, column])
    ax.plot(xs, total, color="black", lw=1)
    for j, bell in zip(owners, bells):
        ax.plot(*bell.T, color=colour(j), lw=2.2)
    name_axes(ax, names[column], "density")
    return ax
