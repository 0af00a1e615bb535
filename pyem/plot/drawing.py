"""What the plots and the player share: colours, subsamples and outlines."""

from typing import Any

import numpy as np

from ..display import printable
from ..rows import Array
from ..rows.arrays import as_matrix
from ..rows.chunks import Rows

# The first six are Okabe and Ito's, which people with any common colour blindness can
# tell apart. All show on both white and black.
PALETTE = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"]
PALETTE += ["#7E57C2", "#999933", "#B0245E", "#8C6239", "#5FB236", "#607D8B"]
GREY = "#9A9A9A"
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}  # for users' text

_ANGLES, _Z = np.linspace(0, 2 * np.pi, 73), np.linspace(-4, 4, 81)
CIRCLE = np.column_stack((np.cos(_ANGLES), np.sin(_ANGLES)))
BELL = np.column_stack((_Z, np.exp(-(_Z**2) / 2)))


def colour(j: int) -> str:
    return PALETTE[j % len(PALETTE)]


def blend(posteriors: Array) -> Array:
    """Each point's RGB from 0 to 1, mixed by its posteriors. Noise is grey."""
    rgb = np.frombuffer(bytes.fromhex("".join(PALETTE).replace("#", "")), np.uint8)
    own = np.resize(rgb / 255, (posteriors.shape[1], 3))
    return np.clip(0.75 + posteriors @ (own - 0.75), 0, 1)


def as_hex(colours: Array) -> str:
    """Three digits for each."""
    digits = np.frombuffer(b"0123456789abcdef", "S1")
    return digits[np.rint(colours * 15).astype(int)].tobytes().decode()


def some_rows(n: int, most: int) -> Any:
    """An index of up to `most` rows. More points would only hide each other."""
    if n <= most:
        return slice(None)
    return np.sort(np.random.default_rng(0).choice(n, most, replace=False))


def shown(X: Any, most: int) -> Array:
    X = as_matrix(X, lazy=True)
    X = as_matrix(X[some_rows(len(X), most)])
    return np.array(Rows(X).chunk(0, len(X)).X, np.float64)


def placed(shape: Array, outline: Array) -> Array:
    return shape @ outline[:2] + outline[2]


def equal_axes(points: Array) -> bool:
    """Whether two columns span so nearly the same that one scale suits both."""
    points = points[np.isfinite(points).all(axis=1)]
    spans = np.ptp(points, axis=0) if len(points) else np.ones(2)
    return bool(spans.max() < 2.5 * spans.min())


def name_axes(ax: Any, *names: str, equal: bool = False) -> None:
    ax.set_xlabel(printable(names[0]), **PLAIN)
    ax.set_ylabel(printable(names[1]), **PLAIN)
    ax.spines[["top", "right"]].set_visible(False)
    if equal:
        ax.set_aspect("equal")


def legend(ax: Any, handles: list[Any], labels: list[str], **options: Any) -> None:
    box = ax.legend(handles, [" "] * len(labels), **{"framealpha": 0.9} | options)
    for text, name in zip(box.get_texts(), labels):
        text.set(text=printable(name), **PLAIN)


def new_figure(width: float, height: float) -> Any:
    """A figure that needs no display, and that pyplot knows nothing of."""
    from matplotlib.figure import Figure

    return Figure((width, height), layout="constrained")


def bin_edges(values: Array) -> Array:
    """Bins for a histogram. For whole numbers, each holds equally many of them."""
    low, span = values.min(), np.ptp(values) or 1
    width = span / np.clip(1.5 * len(values) ** 0.5, 8, 100)
    if not (values % 1).any():
        low, width = low - 0.5, max(1, round(width))
    return low + width * np.arange(int(span / width) + 3)
