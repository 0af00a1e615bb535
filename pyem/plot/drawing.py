"""The colours, shapes and helpers that the still pictures and the animations share.

A Gaussian is drawn by mapping a standard shape onto it: `CIRCLE` in two dimensions, or
`BELL` in one. `mixtures.Drawn.outlines` computes the map, and `apply_outline` applies
it. The helpers for axes and legends show users' text literally, since matplotlib would
otherwise read a name that holds $ signs as mathematics.
"""

from typing import Any

import numpy as np
lazy from matplotlib.figure import Figure

from ..display import printable
from ..rows import Array
from ..rows.arrays import as_matrix
from ..rows.chunks import Rows

# The first six are Okabe and Ito's, which people with any common colour blindness can
# tell apart. All show on both white and black.
PALETTE = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"]
PALETTE += ["#7E57C2", "#999933", "#B0245E", "#8C6239", "#5FB236", "#607D8B"]
GREY = "#9A9A9A"
# These options make matplotlib show text as it is, and not as mathematics or TeX.
LITERAL_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}

# The unit circle, of shape (73, 2), and a bell curve of height 1 that extends to 4
# sigma on each side, of shape (81, 2).
_ANGLES = np.linspace(0, 2 * np.pi, 73)
_Z = np.linspace(-4, 4, 81)
CIRCLE = np.column_stack((np.cos(_ANGLES), np.sin(_ANGLES)))
BELL = np.column_stack((_Z, np.exp(-(_Z**2) / 2)))


def colour(j: int) -> str:
    """Return the colour of component or class j. The palette repeats if it runs out."""
    return PALETTE[j % len(PALETTE)]


def blend(posteriors: Array) -> Array:
    """Mix the components' colours for each point, in proportion to its posteriors.

    `posteriors` has the shape (n, k), and the result (n, 3) holds RGB values from 0 to
    1. Whatever a row lacks of summing to 1 belongs to noise, and is mixed in as grey.
    """
    rgb = np.frombuffer(bytes.fromhex("".join(PALETTE).replace("#", "")), np.uint8)
    component_colours = np.resize(rgb / 255, (posteriors.shape[1], 3))
    return np.clip(0.75 + posteriors @ (component_colours - 0.75), 0, 1)


def as_hex(colours: Array) -> str:
    """Pack (n, 3) RGB values from 0 to 1 into a string of 3n hexadecimal digits."""
    digits = np.frombuffer(b"0123456789abcdef", "S1")
    return digits[np.rint(colours * 15).astype(int)].tobytes().decode()


def subsample_index(n: int, most: int) -> Any:
    """Return an index that picks up to `most` of n rows, at random but in order.

    More points would only hide each other. The seed is fixed, so the same arguments
    pick the same rows, and labels or weights can be subsampled to match their points.
    """
    if n <= most:
        return slice(None)
    return np.sort(np.random.default_rng(0).choice(n, most, replace=False))


def shown(X: Any, most: int) -> Array:
    """Return the rows of X to draw, as a new float64 array of shape (m, d).

    They are the m <= `most` rows that `subsample_index` picks, with NaN for a missing
    value. X may be a Dask array, which is subsampled before it is computed.
    """
    X = as_matrix(X, lazy=True)
    X = as_matrix(X[subsample_index(len(X), most)])
    return np.array(Rows(X).chunk(0, len(X)).X, np.float64)


def apply_outline(shape: Array, outline: Array) -> Array:
    """Map the (m, 2) points of a shape through a component's (3, 2) outline.

    The outline's first two rows are a linear map, and its last row is a shift.
    """
    return shape @ outline[:2] + outline[2]


def equal_axes(points: Array) -> bool:
    """Whether the columns of (n, 2) points have ranges alike enough for one scale."""
    points = points[np.isfinite(points).all(axis=1)]
    spans = np.ptp(points, axis=0) if len(points) else np.ones(2)
    return bool(spans.max() < 2.5 * spans.min())


def name_axes(ax: Any, *names: str, equal: bool = False) -> None:
    """Label the x and y axes with the first two names, and hide the top and right.

    With `equal`, both axes get the same scale.
    """
    ax.set_xlabel(printable(names[0]), **LITERAL_TEXT)
    ax.set_ylabel(printable(names[1]), **LITERAL_TEXT)
    ax.spines[["top", "right"]].set_visible(False)
    if equal:
        ax.set_aspect("equal")


def legend(ax: Any, handles: list[Any], labels: list[str], **options: Any) -> None:
    """Add a legend that shows its labels literally. `options` go to `ax.legend`."""
    # matplotlib may drop a label that starts with an underscore, so the legend is made
    # with blank labels, which are then filled in.
    box = ax.legend(handles, [" "] * len(labels), **{"framealpha": 0.9} | options)
    for text, name in zip(box.get_texts(), labels):
        text.set(text=printable(name), **LITERAL_TEXT)


def new_figure(width: float, height: float) -> Any:
    """Return a figure of this size in inches, which needs no display and no pyplot."""
    return Figure((width, height), layout="constrained")


def bin_edges(values: Array) -> Array:
    """Return evenly spaced edges for a histogram of finite values, of shape (n,).

    The range is cut into about 1.5 sqrt(n) bins, but from 8 to 100. If the values are
    whole numbers, the width is rounded so that each bin covers equally many of them.
    """
    low = values.min()
    span = np.ptp(values) or 1
    width = span / np.clip(1.5 * len(values) ** 0.5, 8, 100)
    if not (values % 1).any():
        low = low - 0.5
        width = max(1, round(width))
    return low + width * np.arange(int(span / width) + 3)
