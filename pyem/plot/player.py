"""Watching EM run: a GIF, or a player in one HTML file. Both replay computed frames."""

import html
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from typing import Any

from ..files.writing import AnyPath, replacing
from ..reference import Collapse
from . import gif, scenes
from .mixtures import drawn_run
from .scenes import Ending, Scene, Track


@dataclass(frozen=True)
class Animation:
    """Shows inline in a notebook. `save` writes .html, or the first run as .gif."""

    scenes: Sequence[Scene] = field(repr=False)

    def html(self) -> str:
        return page({"runs": [scene.for_browser() for scene in self.scenes]})

    def _repr_html_(self) -> str:
        return (
            f'<iframe sandbox="allow-scripts" srcdoc="{html.escape(self.html())}" '
            'title="EM player" style="width:100%;height:560px;border:0"></iframe>'
        )

    def save(self, path: AnyPath) -> None:
        suffix = Path(path).suffix.lower()
        if suffix not in (".html", ".gif"):
            raise ValueError(f"{path}: an animation is saved as .html or .gif")
        with replacing(path, "wb") as file:
            if suffix == ".html":
                file.write(self.html().encode())
            else:
                gif.write(self.scenes[0], file)


def animate(
    model: Any, X: Any, iterations: int = 30, sample_weight: Any = None
) -> Animation:
    """Plain EM steps on 1-D or 2-D data, with no search and no acceleration.

    `model` is a GaussianMixture, fitted or not, which supplies the settings and is left
    unchanged. It starts from the `*_init` given, or else as the handout does. `model`
    can also be a list that `trails` takes, or a `Collapse`, which is then replayed.
    """
    if hasattr(model, "as_mixture"):
        from .rerun import plainly

        _, track, ending, words = plainly(model, X, iterations, sample_weight)
        title = f"EM, {model.n_components} {model.covariance_type} components"
        return Animation([Scene.of(track, X, title, ending, sample_weight, **words)])
    mixtures, collapse = drawn_run(model), None
    if isinstance(model, Collapse):
        empty, j = "empty" in str(model), str(model).split()[1]
        collapse = Ending(
            (scenes.EMPTIED if empty else scenes.COLLAPSED).format(j), True, not empty
        )
    track = Track(mixtures, [m.log_likelihood(X) for m in mixtures])
    return Animation([Scene.of(track, X, "EM", collapse)])


def page(data: dict[str, Any], live: bool = False) -> str:
    """The player, with its style, its script and this data, all in one file."""

    def read(*names: str) -> str:
        folder = files(__package__) / "page"
        return "".join((folder / name).read_text("utf-8") for name in names)

    parts = {
        "STYLE": read("player.css"),
        "SCRIPT": read("player.js", *["live.js"] * live),
        "DATA": json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
    }
    return re.sub(r"/\*([A-Z]+)\*/", lambda mark: parts[mark[1]], read("player.html"))
