"""The still pictures, which `pyem.plot` exports.

`mixture`, `trails` and `likelihood` show a mixture and how EM reached it. `bic` shows a
model selection. `boundary`, `classes` and `mistakes` show classifiers. Each draws on
the matplotlib axes `ax`, or on new ones if that is None, and returns the axes. They get
their mixtures through `mixtures.drawn`, so a student's lists do as well as a fitted
model.
"""

from collections.abc import Iterable, Sequence
from itertools import combinations, product
from numbers import Real
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np
lazy from matplotlib import pyplot

from ..display import default_names
from ..estimator.labels import known_labels
from ..files.writing import AnyPath, replacing
from ..rows import Array
from ..rows.arrays import column_names
from .drawing import (
    BELL,
    CIRCLE,
    GREY,
    apply_outline,
    bin_edges,
    blend,
    colour,
    equal_axes,
    legend,
    name_axes,
    shown,
    subsample_index,
)
from .mixtures import Drawn, drawn, drawn_run

MOST_POINTS = 5000  # in a scatter plot, where more would only hide each other
MOST_COLUMNS = 6  # in a grid of pairs, unless the user lists the columns


def mixture(
    model: Any, X: Any = None, ax: Any = None, columns: Sequence[int] | None = None
) -> Any:
    """Draw a mixture over its data, and return the axes.

    One column gives a histogram under the densities. Two give ellipses at 1 and 2
    sigma, over points coloured by their posteriors. More give a plot of every pair, on
    a grid that takes the place of `ax`, and then the result is an array of axes.

    Parameters
    ----------
    model : fitted mixture, list of Gaussians, or (means, sigmas, priors)
        The mixture, in d dimensions.
    X : array of shape (n, d), optional
        The points. If the model has noise, those outside its box are not drawn.
    ax : matplotlib axes, optional
        Where to draw. The default is a new figure.
    columns : list of int, optional
        The columns to show, numbered from 0. The default is up to the first six.
    """
    m = drawn(model)
    columns = range(min(m.d, MOST_COLUMNS)) if columns is None else columns
    if not len(columns) or len(set(columns) & set(range(m.d))) < len(columns):
        raise ValueError(f"columns must be different numbers from 0 to {m.d - 1}")
    names = _column_names(model, X, m.d)
    ax = _axes(ax)
    points = _points_to_draw(X, m.d, 10**6 if len(columns) == 1 else MOST_POINTS)
    # One far outlier would stretch the axes, and leave no room for the other points.
    if m.box is not None:
        points = points[~((points < m.box[0]) | (points > m.box[1])).any(axis=1)]
    if len(columns) == 1:
        return _histogram(ax, m, points[:, columns[0]], columns[0], names, range(m.k))
    colours = blend(m.posteriors(points))
    return _pair_plots(ax, m, points, colours, columns, names, range(m.k))


def trails(run: Any, X: Any = None, ax: Any = None) -> Any:
    """Draw how the Gaussians moved during EM, and return the axes.

    `run` is a fitted model, or a list of what `mixture` takes with an entry for each
    iteration. X holds the (n, d) points to draw behind it. The start is dashed and the
    end solid, and a line joins each component's means. Above 2-D, the picture shows the
    first two columns.
    """
    mixtures = drawn_run(run)
    first, last = mixtures[0], mixtures[-1]
    ax = _axes(ax)
    names = _column_names(run, X, last.d)
    points = _points_to_draw(X, last.d, MOST_POINTS)
    columns, shape = ((0,), BELL) if last.d == 1 else ((0, 1), CIRCLE)
    if last.d == 1:
        _histogram(ax, last, points[:, 0], 0, names, range(last.k))
    else:
        _scatter(ax, points[:, :2], GREY)
        name_axes(ax, *names[:2], equal=equal_axes(points[:, :2]))
    outlines = np.array([m.outlines(columns) for m in mixtures])
    for j in range(first.k):
        # The path joins the means, or in 1-D the peaks of the curves.
        path = outlines[:, j, 2] + (outlines[:, j, 1] if last.d == 1 else 0)
        ax.plot(*apply_outline(shape, outlines[0, j]).T, "--", color=colour(j), lw=1)
        ax.plot(*apply_outline(shape, outlines[-1, j]).T, color=colour(j), lw=2.5)
        ax.plot(*path.T, ".-", color=colour(j), lw=1.5, ms=5)
        ax.plot(*path[0], "o", color=colour(j), mfc="white", ms=9, mew=2)
        ax.plot(*path[-1], "o", color=colour(j), mec="white", ms=10)
    handles = [
        ax.plot([], [], style, color="dimgrey", mfc=face)[0]
        for style, face in (("o--", "white"), (".-", "dimgrey"), ("o-", "dimgrey"))
    ]
    end = "end" if last.d == 1 else "end (at 1 sigma)"
    above = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "frameon": False}
    legend(
        ax, handles, ["start", "iterations", end], ncols=3, fontsize="small", **above
    )
    return ax


def likelihood(
    run: Any, ax: Any = None, *, label: str | None = None, X: Any = None
) -> Any:
    """Plot the log-likelihood at each iteration, and return the axes.

    `run` is a fitted model, an `em.Run`, or a list of log-likelihoods. It may also be a
    list of mixtures, as for `trails`, and then the (n, d) points X are needed to score
    them. Each run drawn on the same axes gets its own colour and dashes, and `label`
    names it in a legend.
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
    # matplotlib gives a line with no label a name that starts with "_child".
    named = [line for line in ax.lines if not line.get_label().startswith("_child")]
    if named:
        legend(ax, named, [line.get_label() for line in named])
    ax.xaxis.get_major_locator().set_params(integer=True)
    name_axes(ax, "iteration", "log-likelihood")
    return ax


def bic(selection: Any, ax: Any = None) -> Any:
    """Plot a `Selection`'s criterion against k, and return the axes.

    Each covariance type has a line, and the chosen model has a ring. Models with noise
    have hollow markers and lines of their own, and are the only ones shown if the best
    model has noise. If the plain criterion would have chosen another model, the plot
    shows the adjusted criterion that `select` ranked by.
    """
    ax = _axes(ax)
    rows = selection.fitted
    # If the best model has noise, those without it may be far off the scale.
    if rows[0].noise:
        rows = [row for row in rows if row.noise]
    by_size = sorted(rows)
    names = list(dict.fromkeys(r.covariance_type for r in rows))
    height = (
        selection.ranking_value
        if selection.penalties_matter
        else attrgetter(selection.criterion)
    )
    noise_settings = sorted({row.noise for row in rows})
    for (j, name), noise in product(enumerate(names), noise_settings):
        of_this_type = [row for row in by_size if row.covariance_type == name]
        line = [
            (r.n_components, height(r) if r.noise == noise else np.nan)
            for r in of_this_type
        ]
        style = {"marker": "osD^v*P"[j % 7], "ms": 5, "lw": 1.2, "color": colour(j)}
        style |= {"mfc": "white", "ls": ":"} if noise else {}
        ax.plot(
            *zip(*line), label=name if noise == noise_settings[0] else None, **style
        )
    if noise_settings[-1]:
        ax.plot([], [], "o:", color="grey", mfc="white", ms=5, label="with noise")
    best = selection.table[0]
    ax.plot(best.n_components, height(best), "ko", mfc="none", ms=18, mew=2)
    ax.xaxis.get_major_locator().set_params(integer=True)
    ax.legend(ncols=1 + len(names) // 7, fontsize="small")
    name = (
        selection.ranking_name
        if selection.penalties_matter
        else selection.criterion.upper()
    )
    name_axes(ax, "components", f"{name} (lower is better)")
    return ax


def boundary(classifier: Any, X: Any, y: Any, ax: Any = None) -> Any:
    """Draw labelled points and a classifier's regions, and return the axes.

    X has the shape (n, 2), and y holds its n labels. A point whose label is missing is
    drawn in grey. `classifier` has a `predict` method, or is a function from (m, 2)
    points to their m labels.
    """
    points = _points_to_draw(X, 2, MOST_POINTS)
    ax = _axes(ax)
    labels, known = known_labels(y, len(y))
    class_labels = np.unique(labels)
    # `labels` has entries only for the rows that are `known`. Give it one for each
    # point drawn. An unlabelled point gets another's label, which `known` masks below.
    picked = subsample_index(len(y), MOST_POINTS)
    labels = labels[known.cumsum()[picked] - 1]
    known = known[picked]
    low, high = np.nanmin(points, axis=0), np.nanmax(points, axis=0)
    margin = np.where(high > low, 0.06 * (high - low), 1)
    grid = np.meshgrid(*np.linspace(low - margin, high + margin, 300).T)
    predict = getattr(classifier, "predict", classifier)
    regions = np.reshape(predict(np.dstack(grid).reshape(-1, 2)), grid[0].shape)
    class_labels = np.unique(np.append(class_labels, np.unique(regions)))
    for j, name in enumerate(class_labels):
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
        for j, name in enumerate(class_labels)
    ]
    legend(ax, dots, list(map(str, class_labels)), markerscale=1.5)
    name_axes(ax, *_column_names(classifier, X, 2), equal=equal_axes(points))
    return ax


def classes(classifier: Any, X: Any, y: Any, ax: Any = None) -> Any:
    """Draw a MixtureClassifier over its (n, d) points X and their labels y.

    In 2-D this is `boundary`. Otherwise it shows each class's Gaussians in the class's
    colour, laid out as in `mixture`. It returns the axes, or above 2-D an array of
    them.
    """
    d = classifier.n_features_in_
    ax = _axes(ax)
    if d == 2:
        return boundary(classifier, X, y, ax)
    names = _column_names(classifier, X, d)
    points = _points_to_draw(X, d, MOST_POINTS)
    joined = drawn(classifier)
    sizes = [len(model.weights_) for model in classifier.mixtures_]
    colour_numbers = np.repeat(np.arange(len(sizes)), sizes).tolist()
    if d == 1:
        axes = first = _histogram(ax, joined, points[:, 0], 0, names, colour_numbers)
    else:
        labels = np.asarray(y)[subsample_index(len(y), MOST_POINTS)]
        colours = blend(labels[:, None] == classifier.classes_)
        axes = _pair_plots(
            ax,
            joined,
            points,
            colours,
            range(min(d, MOST_COLUMNS)),
            names,
            colour_numbers,
        )
        first = axes[0]
    handles = [first.plot([], [], color=colour(j), lw=3)[0] for j in range(len(sizes))]
    outside = {"loc": "upper left", "bbox_to_anchor": (1.05, 1)} if d > 1 else {}
    legend(first, handles, list(map(str, classifier.classes_)), **outside)
    first.get_legend().set_in_layout(d == 1)
    return axes


def mistakes(training: Any, ax: Any = None) -> Any:
    """Plot a perceptron's errors in each epoch, and return the axes.

    `training` is a fitted Perceptron, or what `train_perceptron` returns. One line
    counts the mistakes made during each epoch, and the other the points that the
    weights at its end classify wrongly.
    """
    ax = _axes(ax)
    curves = [
        ("mistakes", "mistakes during the epoch", "-", 2),
        ("errors", "errors after it", ".--", 1),
    ]
    for j, (name, label, style, width) in enumerate(curves):
        counts = getattr(training, f"{name}_", None) or getattr(training, name)
        epochs = range(1, len(counts) + 1)
        ax.plot(epochs, counts, style, color=colour(j), lw=width, label=label)
    ax.set_ylim(bottom=0)
    ax.xaxis.get_major_locator().set_params(integer=True)
    ax.legend()
    name_axes(ax, "epoch", "points classified wrongly")
    return ax


def save(figure: Any, path: AnyPath) -> None:
    """Write a figure whole or not at all, in the format that its suffix names."""
    with replacing(path, "wb") as file:
        figure.savefig(file, format=Path(path).suffix[1:].lower(), dpi=150)


def _pair_plots(
    ax: Any,
    m: Drawn,
    points: Array,
    colours: Array,
    columns: Sequence[int],
    names: list[str],
    colour_numbers: Sequence[int],
) -> Any:
    """Draw the points and the ellipses for each pair of `columns`.

    `points` has the shape (n, d), and `colours` (n, 3). `colour_numbers` gives each
    component's place in the palette. Two columns are drawn on `ax`, which is returned.
    For more, `ax` is replaced by a triangle of axes, which are returned as a flat
    array.
    """
    figure = ax.figure
    size = len(columns) - 1  # the number of rows, and of columns, in the grid
    axes = []
    if size > 1:
        grid = ax.get_subplotspec().subgridspec(size, size)
        ax.remove()
    for p, q in combinations(range(len(columns)), 2):
        a, b = columns[p], columns[q]
        ax = figure.add_subplot(grid[q - 1, p]) if size > 1 else ax
        _scatter(ax, points[:, [a, b]], colours)
        _ellipses(ax, m, (a, b), colour_numbers)
        name_axes(
            ax, names[a], names[b], equal=size == 1 and equal_axes(points[:, [a, b]])
        )
        if size > 1:
            ax.label_outer()
        axes.append(ax)
    return np.array(axes) if size > 1 else ax


def _axes(ax: Any) -> Any:
    """Return `ax` after checking that it is axes, or new pyplot axes if it is None."""
    if ax is not None:
        if not hasattr(ax, "plot") or not hasattr(ax, "figure"):
            raise ValueError(f"ax must be matplotlib axes, not {type(ax).__name__}")
        return ax
    return pyplot.subplots(layout="constrained")[1]


def _column_names(model: Any, X: Any, d: int) -> list[str]:
    """Return the column names of X, or else of the model, or else d default names."""
    return column_names(X) or list(
        getattr(model, "feature_names_in_", default_names(d))
    )


def _points_to_draw(X: Any, d: int, most: int) -> Array:
    """Return up to `most` rows of X, or none if X is None. It must have d columns."""
    points = np.empty((0, d)) if X is None else shown(X, most)
    if points.shape[1] != d:
        raise ValueError(f"this plot needs {d} column(s), but X has {points.shape[1]}")
    return points


def _scatter(
    ax: Any, points: Array, colours: Any, marker: str = "o", n: int = 0
) -> Any:
    """Draw (m, 2) points, with smaller dots the more there are, and return the artist.

    If they are one group among several, `n` is the total, so that all get the same
    size.
    """
    size = np.clip(10_000 / max(n, len(points), 1), 3, 16)
    return ax.scatter(*points.T, s=size, color=colours, marker=marker, alpha=0.7, lw=0)


def _ellipses(
    ax: Any, m: Drawn, columns: tuple[int, int], colour_numbers: Sequence[int]
) -> None:
    """Draw each component at 1 and 2 sigma, in the colour of its `colour_numbers`."""
    for j, outline in zip(colour_numbers, m.outlines(columns)):
        ax.plot(*apply_outline(CIRCLE, outline).T, color=colour(j), lw=2.2)
        ax.plot(*apply_outline(2 * CIRCLE, outline).T, color=colour(j), lw=0.8)


def _histogram(
    ax: Any,
    m: Drawn,
    values: Array,
    column: int,
    names: list[str],
    colour_numbers: Sequence[int],
) -> Any:
    """Draw a histogram of one column under the mixture's density, and return `ax`.

    `values`, of shape (n,), are the data in the column numbered `column`. Each
    component's weighted density is drawn in the colour of its entry in
    `colour_numbers`. Their sum, with any noise, is black.
    """
    values = values[np.isfinite(values)]
    if len(values):
        ax.hist(values, bin_edges(values), density=True, color="#D0D0D0")
    outlines = m.outlines((column,))
    bells = [apply_outline(BELL, outline) for outline in outlines]
    xs = np.sort(np.concatenate([bell[:, 0] for bell in bells]))
    total = sum(np.interp(xs, bell[:, 0], bell[:, 1], 0, 0) for bell in bells)
    if m.box is not None:
        total = total + (1 - m.weights.sum()) / np.ptp(m.box[:, column])
    ax.plot(xs, total, color="black", lw=1)
    for j, bell in zip(colour_numbers, bells):
        ax.plot(*bell.T, color=colour(j), lw=2.2)
    name_axes(ax, names[column], "density")
    return ax
