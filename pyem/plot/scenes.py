"""A run of EM, ready to replay. Frame 0 is the start; then come E and M in turn."""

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

MOST_POINTS = 1000
SETTLED = 1e-6  # nats a point. No eye can see a step that gains less.
CONVERGED = "Converged: further steps would change nothing that you could see."
COLLAPSED = (
    "Collapsed: the next M-step leaves component {} with no width. The thinner it is, "
    "the higher its density on its own points, so the likelihood has no top."
)
EMPTIED = "Collapsed: no point belongs to component {}, so it has no next mean."


class Track(NamedTuple):
    """The start and each iteration, with the value that they climb."""

    mixtures: Sequence[Drawn]
    values: Sequence[float]
    label: str | None = None


class Ending(NamedTuple):
    text: str
    midway: bool = False  # after an E-step
    unbounded: bool = False


@dataclass(frozen=True)
class Scene:
    title: str
    names: list[str]
    data: Array  # n x 1 or n x 2
    weights: Array | None
    tracks: list[Track]  # A second is drawn beside the first.
    ending: Ending
    steps: dict[str, Step] = field(default_factory=of_em)
    file: str = "reference.py"  # whose code is shown
    rising: str = "log-likelihood"
    about: str = ""
    box: tuple[Array, Array] | None = None  # the view, if not the points' own

    @classmethod
    def of(
        cls,
        track: Track,
        X: Any,
        title: str,
        ending: Ending | None = None,
        weights: Any = None,
        **more: Any,
    ) -> "Scene":
        """On some of X's complete rows. With no ending, it ends where it settles."""
        d, data = track.mixtures[-1].d, drawing.shown(X, MOST_POINTS)
        if d > 2:
            raise ValueError(f"an animation needs 1 or 2 columns, not {d}")
        complete = np.isfinite(data).all(axis=1)
        if not complete.any():
            raise ValueError("an animation needs some rows with no missing cell")
        if weights is not None:
            weights = as_weights(weights, len(X))[
                drawing.some_rows(len(X), MOST_POINTS)
            ][complete]
        if ending is None:
            track, ending = _settled(track, SETTLED * len(X))
        names = column_names(X) or default_names(d)
        return cls(title, names, data[complete], weights, [track], ending, **more)

    @property
    def flat(self) -> bool:
        return self.data.shape[1] == 1

    @cached_property
    def points(self) -> Array:
        """In 1-D they are stacked into a histogram."""
        return (
            _stacked(self.data[:, 0], self.weights)
            if self.flat and len(self.data)
            else self.data
        )

    @cached_property
    def radii(self) -> Array | None:
        """A dot's area is its weight."""
        if self.weights is None or not self.weights.any():
            return None
        return np.sqrt(np.minimum(self.weights / self.weights.mean(), 36))

    @cached_property
    def limits(self) -> tuple[Array, Array]:
        """The lower left and upper right corners of the view."""
        if self.box and not (self.flat and len(self.data)):
            return self.box
        low, high = self.points.min(axis=0), self.points.max(axis=0)
        if self.flat:
            tops = [
                m.outlines((0,))[:, 1, 1].max() for m in self.tracks[0].mixtures[-1:]
            ]
            low[1], high[1] = 0, np.clip(max(tops, default=0), high[1], 3 * high[1])
        margin = np.where(high > low, 0.1 * (high - low), 1 + 1e-9 * abs(high))
        low, high = low - margin * (1, not self.flat), high + margin
        if self.box:
            low[0], high[0] = self.box[0][0], self.box[1][0]
        return low, high

    @property
    def equal(self) -> bool:
        return not self.flat and drawing.equal_axes(np.array(self.limits))

    def outlines(self, track: Track) -> Array:
        """(iterations + 1) x k x 3 x 2"""
        return np.array([m.outlines((0, 1)[: m.d]) for m in track.mixtures])

    def colours(self, track: Track) -> list[Array]:
        """From each E-step."""
        count = len(track.mixtures) - (not self.ending.midway)
        return [blend(m.posteriors(self.data)) for m in track.mixtures[:count]]

    def frames(self) -> list[dict[str, Any]]:
        """Each names its step, and the mixture and the colours that it shows."""
        count = 2 * max(len(track.mixtures) for track in self.tracks) - 1
        frames = [{"heading": "Start", "step": "start", "model": 0, "colours": None}]
        for frame in range(1, count + self.ending.midway):
            step = "ME"[frame % 2]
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
        """From 0 to 1, where a few digits are enough."""
        low, high = self.limits
        return np.clip((points - low) / (high - low), -1e6, 1e6).round(4).tolist()

    def for_browser(self) -> dict[str, Any]:
        first = self.tracks[0].mixtures
        numbers, header = _numbers([m for track in self.tracks for m in track.mixtures])
        weighted = " Each dot's area is its weight." * (self.radii is not None)
        return {
            "title": self.title,
            "about": (self.about + weighted).strip(),
            "names": [*self.names, "density"][:2],
            "low": self.limits[0].tolist(),
            "high": self.limits[1].tolist(),
            "equal": self.equal,
            "flat": self.flat,
            "shape": (BELL if self.flat else CIRCLE).round(3).tolist(),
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
                self._track(track, [next(numbers) for _ in track.mixtures])
                for track in self.tracks
            ],
        }

    def _track(self, track: Track, numbers: list[Any]) -> dict[str, Any]:
        maps = self.outlines(track) if numbers else np.zeros((1, 0, 3, 2))
        low, high = self.limits
        maps[:, :, 2] -= low
        maps = np.clip(maps / (high - low), -1e6, 1e6).round(4)
        return {
            "label": track.label,
            "outlines": maps.reshape(*maps.shape[:2], 6).tolist(),
            "colours": list(map(drawing.as_hex, self.colours(track))),
            "values": list(track.values),
            "numbers": numbers or [[]],
        }


def _settled(track: Track, tol: float) -> tuple[Track, Ending]:
    left = abs(np.subtract(track.values, track.values[-1]))
    end = 2 + max(np.flatnonzero(left >= tol).tolist(), default=0)
    if end >= len(left):
        return track, Ending("This run ends here.")
    return Track(track.mixtures[:end], track.values[:end]), Ending(CONVERGED)


def _numbers(mixtures: list[Drawn]) -> tuple[Any, list[str]]:
    """Each mixture's table, with only the columns that are needed; and the header."""
    if not mixtures:
        return iter(()), []
    C = np.array([m.matrices(np.arange(m.d)) * np.ones((m.k, 1, 1)) for m in mixtures])
    sigmas = np.sqrt(C.diagonal(0, 2, 3))
    tilted = bool(C[..., 0, 1:].any())
    shown = sigmas if tilted or np.ptp(sigmas, axis=2).any() else sigmas[..., :1]
    rho = C[..., 0, -1] / (sigmas[..., 0] * sigmas[..., -1])

    def table(i: int) -> list[list[str]]:
        m, rows = mixtures[i], []
        for j, (prior, mean) in enumerate(zip(m.weights.tolist(), m.means.tolist())):
            place = ", ".join(map(to_its_sigma, mean, sigmas[i, j].tolist()))
            widths = ", ".join(f"{sigma:.3g}" for sigma in shown[i, j].tolist())
            rows.append(
                [str(j), f"{prior:.3f}", place, widths] + [f"{rho[i, j]:z.2f}"] * tilted
            )
        return rows

    return map(table, range(len(mixtures))), ["j", "P(j)", "μ_j", "σ_j"] + [
        "ρ_j"
    ] * tilted


def _stacked(values: Array, weights: Array | None) -> Array:
    edges = drawing.bin_edges(values)
    bins = np.searchsorted(edges, values, side="right")
    order = np.lexsort((np.random.default_rng(0).random(len(bins)), bins))
    own = np.ones(len(bins)) if weights is None else weights[order]
    below, height = np.cumsum(own) - own, np.empty(len(bins))
    height[order] = below - below[np.searchsorted(bins[order], bins[order])] + own / 2
    return np.column_stack((values, height / (own.sum() * (edges[1] - edges[0]))))
