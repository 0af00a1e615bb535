"""Turning a run of EM into the frames of an animation.

A `Track` is the sequence of mixtures in one run, and an `Ending` says why it stopped. A
`Scene` adds the points and the explanations, and computes all that is drawn: the view,
the outlines of the Gaussians, and the colours of the points. Frame 0 is the start, and
then E-steps and M-steps alternate. `gif` draws a scene directly, and
`Scene.for_browser` packs one for the script in page/player.js.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..display import default_names, to_its_sigma
from ..rows import Array
from ..rows.arrays import as_weights, column_names
from . import drawing
from .drawing import BELL, CIRCLE, blend, colour
from .mixtures import Drawn
from .steps import Step, listing, of_em

MOST_POINTS = 1000  # shown in an animation
# The gain in log-likelihood, in nats for each point, below which a run is shown as
# converged. A step that gains less makes no visible difference.
SETTLED = 1e-6
CONVERGED = "Converged: further steps would change nothing that you could see."
COLLAPSED = (
    "Collapsed: the next M-step leaves component {} with no width. The thinner it is, "
    "the higher its density on its own points, so the likelihood has no top."
)
EMPTIED = "Collapsed: no point belongs to component {}, so it has no next mean."


class Track(NamedTuple):
    """One run of EM: the mixture at the start, and after each iteration."""

    mixtures: Sequence[Drawn]
    values: Sequence[float]  # the log-likelihood, or log-posterior, of each mixture
    label: str | None = None  # its name, if it is shown beside another run


class Ending(NamedTuple):
    """How a run ends."""

    text: str  # the message for the last frame
    midway: bool = False  # whether it stops after an E-step, with no M-step to follow
    unbounded: bool = False  # whether the next step's likelihood would be infinite


@dataclass(frozen=True)
class Scene:
    """Everything that an animation shows of one run of EM, or of two side by side."""

    title: str
    names: list[str]  # the names of the data's columns
    data: Array  # the points, of shape (n, 1) or (n, 2), with no missing values
    weights: Array | None  # the points' weights, of shape (n,)
    tracks: list[Track]  # A second track is drawn beside the first.
    ending: Ending
    steps: dict[str, Step] = field(default_factory=of_em)  # what each step's frame says
    file: str = "reference.py"  # the file in pyem whose code is shown
    rising: str = "log-likelihood"  # the name of the quantity in the tracks' `values`
    about: str = ""  # a remark to show with every frame
    # The lower left and upper right corners of the view, or None to fit the points.
    box: tuple[Array, Array] | None = None

    @classmethod
    def of(
        cls,
        track: Track,
        X: Any,
        title: str,
        ending: Ending | None = None,
        weights: Any = None,
        **more: Any,
    ) -> Scene:
        """Build the scene for one run on the points X, of shape (n, 1) or (n, 2).

        Up to MOST_POINTS rows are picked, with their `weights`, and the complete ones
        are shown. With no `ending`, the run is cut short once it has converged. `more`
        sets the scene's other fields. Raises ValueError if there are more than two
        columns, or if none of those rows is complete.
        """
        d = track.mixtures[-1].d
        data = drawing.shown(X, MOST_POINTS)
        if d > 2:
            raise ValueError(f"an animation needs 1 or 2 columns, not {d}")
        complete = np.isfinite(data).all(axis=1)
        if not complete.any():
            raise ValueError("an animation needs some rows with no missing cell")
        if weights is not None:
            picked = drawing.subsample_index(len(X), MOST_POINTS)
            weights = as_weights(weights, len(X))[picked][complete]
        if ending is None:
            track, ending = _trim_converged(track, SETTLED * len(X))
        names = column_names(X) or default_names(d)
        return cls(title, names, data[complete], weights, [track], ending, **more)

    @property
    def is_1d(self) -> bool:
        return self.data.shape[1] == 1

    @cached_property
    def points(self) -> Array:
        """The dots' positions, of shape (n, 2). In 1-D they stack into a histogram."""
        if self.is_1d and len(self.data):
            return _stack_into_histogram(self.data[:, 0], self.weights)
        return self.data

    @cached_property
    def radii(self) -> Array | None:
        """Each dot's relative radius, of shape (n,), or None if there are no weights.

        A dot's area is proportional to its weight, up to 36 times the average.
        """
        if self.weights is None or not self.weights.any():
            return None
        return np.sqrt(np.minimum(self.weights / self.weights.mean(), 36))

    @cached_property
    def limits(self) -> tuple[Array, Array]:
        """The lower left and upper right corners of the view."""
        if self.box and not (self.is_1d and len(self.data)):
            return self.box
        low, high = self.points.min(axis=0), self.points.max(axis=0)
        if self.is_1d:
            # Make room for the tallest curve of the final mixture, but for no more than
            # three times the height of the histogram.
            mixtures = self.tracks[0].mixtures
            tallest = mixtures[-1].outlines((0,))[:, 1, 1].max() if mixtures else 0
            low[1] = 0
            high[1] = np.clip(tallest, high[1], 3 * high[1])
        margin = np.where(high > low, 0.1 * (high - low), 1 + 1e-9 * abs(high))
        # A histogram stands on the axis, so in 1-D there is no margin below.
        low = low - margin * ((1, 0) if self.is_1d else (1, 1))
        high = high + margin
        if self.box:
            low[0], high[0] = self.box[0][0], self.box[1][0]
        return low, high

    @property
    def equal(self) -> bool:
        """Whether both axes are drawn to the same scale."""
        return not self.is_1d and drawing.equal_axes(np.array(self.limits))

    def outlines(self, track: Track) -> Array:
        """Return the mixtures' `Drawn.outlines`, shaped (iterations + 1, k, 3, 2)."""
        return np.array([m.outlines((0, 1)[: m.d]) for m in track.mixtures])

    def colours(self, track: Track) -> list[Array]:
        """Return the points' RGB colours after each E-step, each of shape (n, 3)."""
        # No E-step follows the last mixture, unless the run ends midway.
        mixtures = track.mixtures if self.ending.midway else track.mixtures[:-1]
        return [blend(m.posteriors(self.data)) for m in mixtures]

    def frames(self) -> list[dict[str, Any]]:
        """Return a dictionary for each frame, which says what the frame shows.

        "heading" is its title, and "step" is a key of `steps`. "model" is an index into
        a track's mixtures. "colours" is an index into the list that `colours` returns,
        or None before the first E-step.
        """
        count = 2 * max(len(track.mixtures) for track in self.tracks) - 1
        if self.ending.midway:
            count += 1
        frames = [{"heading": "Start", "step": "start", "model": 0, "colours": None}]
        for frame in range(1, count):
            step = "E" if frame % 2 else "M"
            heading = f"Iteration {(frame + 1) // 2}: {step}-step"
            frames.append(
                {
                    "heading": heading,
                    "step": step,
                    "model": frame // 2,
                    "colours": (frame - 1) // 2,
                }
            )
        return frames

    def in_view(self, points: Array) -> list[Any]:
        """Rescale (m, 2) points so that the view runs from 0 to 1, and return lists.

        On that scale four decimals are enough, whatever the units of the data.
        """
        low, high = self.limits
        return np.clip((points - low) / (high - low), -1e6, 1e6).round(4).tolist()

    def for_browser(self) -> dict[str, Any]:
        """Return the scene as plain values for JSON, in the form that player.js reads.

        The points and outlines are on the scale of `in_view`. "low" and "high" are the
        corners of the view in the data's own units.
        """
        first = self.tracks[0].mixtures
        tables, header = _parameter_tables(
            [m for track in self.tracks for m in track.mixtures]
        )
        weighted = "" if self.radii is None else " Each dot's area is its weight."
        return {
            "title": self.title,
            "about": (self.about + weighted).strip(),
            "names": [*self.names, "density"][:2],
            "low": self.limits[0].tolist(),
            "high": self.limits[1].tolist(),
            "equal": self.equal,
            "flat": self.is_1d,
            "shape": (BELL if self.is_1d else CIRCLE).round(3).tolist(),
            "points": self.in_view(self.points.reshape(-1, 2)),
            "radii": None if self.radii is None else self.radii.round(2).tolist(),
            "palette": [colour(j) for j in range(first[0].k if first else 0)],
            "frames": self.frames(),
            "steps": {name: step._asdict() for name, step in self.steps.items()},
            "file": f"pyem/{self.file}",
            "code": listing(self.file, self.steps),
            "curve": ["iteration", self.rising],
            "decimals": 3,
            "ending": self.ending._asdict(),
            "header": header,
            "tracks": [
                self._track_for_browser(track, [next(tables) for _ in track.mixtures])
                for track in self.tracks
            ],
        }

    def _track_for_browser(self, track: Track, tables: list[Any]) -> dict[str, Any]:
        """Pack one track for the player, with a table of text for each mixture."""
        outlines = self.outlines(track) if tables else np.zeros((1, 0, 3, 2))
        low, high = self.limits
        outlines[:, :, 2] -= low
        outlines = np.clip(outlines / (high - low), -1e6, 1e6).round(4)
        return {
            "label": track.label,
            "outlines": outlines.reshape(*outlines.shape[:2], 6).tolist(),
            "colours": list(map(drawing.as_hex, self.colours(track))),
            "values": list(track.values),
            "numbers": tables or [[]],
        }


def _trim_converged(track: Track, tol: float) -> tuple[Track, Ending]:
    """Cut a track once its value stays within `tol` of the last, and give its ending.

    The ending says that the run converged only if some iterations were cut.
    """
    remaining_gain = abs(np.subtract(track.values, track.values[-1]))
    end = 2 + max(np.flatnonzero(remaining_gain >= tol).tolist(), default=0)
    if end >= len(remaining_gain):
        return track, Ending("This run ends here.")
    return Track(track.mixtures[:end], track.values[:end]), Ending(CONVERGED)


def _parameter_tables(mixtures: list[Drawn]) -> tuple[Any, list[str]]:
    """Return an iterator over each mixture's table of parameters, and their header.

    A table has a row of text for each component. All the tables have the same columns.
    They show a single sigma if every Gaussian is round, and a correlation only if some
    Gaussian has one.
    """
    if not mixtures:
        return iter(()), []
    # The shape is (mixtures, k, d, d). The ones repeat a tied matrix k times.
    covariances = np.array(
        [m.matrices(np.arange(m.d)) * np.ones((m.k, 1, 1)) for m in mixtures]
    )
    sigmas = np.sqrt(covariances.diagonal(0, 2, 3))
    correlated = bool(covariances[..., 0, 1:].any())
    shown = sigmas if correlated or np.ptp(sigmas, axis=2).any() else sigmas[..., :1]
    rho = covariances[..., 0, -1] / (sigmas[..., 0] * sigmas[..., -1])

    def table(i: int) -> list[list[str]]:
        m = mixtures[i]
        rows = []
        for j, (prior, mean) in enumerate(zip(m.weights.tolist(), m.means.tolist())):
            place = ", ".join(map(to_its_sigma, mean, sigmas[i, j].tolist()))
            widths = ", ".join(f"{sigma:.3g}" for sigma in shown[i, j].tolist())
            row = [str(j), f"{prior:.3f}", place, widths]
            if correlated:
                row.append(f"{rho[i, j]:z.2f}")
            rows.append(row)
        return rows

    header = ["j", "P(j)", "μ_j", "σ_j"]
    if correlated:
        header.append("ρ_j")
    return map(table, range(len(mixtures))), header


def _stack_into_histogram(values: Array, weights: Array | None) -> Array:
    """Return (n, 2) positions that pile n values up into the shape of a histogram.

    Each dot keeps its value as x. The dots of a bin are stacked in a random order, each
    taking room in proportion to its weight. The heights are scaled as a density, so
    that they can be compared with the Gaussians' curves.
    """
    edges = drawing.bin_edges(values)
    bins = np.searchsorted(edges, values, side="right")
    order = np.lexsort((np.random.default_rng(0).random(len(bins)), bins))
    sizes = np.ones(len(bins)) if weights is None else weights[order]
    before = np.cumsum(sizes) - sizes  # the total weight of the dots earlier in `order`
    first_in_bin = np.searchsorted(bins[order], bins[order])
    height = np.empty(len(bins))
    height[order] = before - before[first_in_bin] + sizes / 2
    return np.column_stack((values, height / (sizes.sum() * (edges[1] - edges[0]))))
