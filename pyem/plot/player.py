"""`animate`, and the player: a self-contained web page that steps through a run of EM.

All the frames are computed in Python beforehand, as a `scenes.Scene`. The player's
script only draws them, so the page works offline and in a notebook. `page` builds it
from the HTML, CSS and JavaScript in the folder `page/`, and the playground uses the
same page. An `Animation` can also be saved as a GIF, which `gif` draws.
"""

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
lazy from .rerun import run_plain_em


@dataclass(frozen=True)
class Animation:
    """One or more runs of EM, ready to replay. It shows inline in a notebook."""

    scenes: Sequence[Scene] = field(repr=False)

    def html(self) -> str:
        """Return the player for these runs, as the text of one web page."""
        return page({"runs": [scene.for_browser() for scene in self.scenes]})

    def _repr_html_(self) -> str:
        return (
            f'<iframe sandbox="allow-scripts" srcdoc="{html.escape(self.html())}" '
            'title="EM player" style="width:100%;height:560px;border:0"></iframe>'
        )

    def save(self, path: AnyPath) -> None:
        """Write the player as .html, or the first run as .gif, by the path's suffix.

        Any other suffix raises ValueError.
        """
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
    """Animate plain EM steps on 1-D or 2-D data, with no search and no acceleration.

    Parameters
    ----------
    model : GaussianMixture, list or Collapse
        A GaussianMixture, fitted or not, supplies the settings for a new run and is
        left unchanged. The run starts from the `*_init` given, or else by default as
        the homework does. A list that `trails` takes, or the history in a `Collapse`,
        is replayed as it is.
    X : array of shape (n, 1) or (n, 2)
        The points. Up to 1,000 of them are shown.
    iterations : int
        The most iterations in a new run, up to 500.
    sample_weight : array of shape (n,), optional
        The weight of each point in a new run, which is shown as the area of its dot.

    Returns
    -------
    Animation
        It shows inline in a notebook, and its `save` writes .html or .gif.
    """
    if hasattr(model, "as_mixture"):
        _, track, ending, scene_options = run_plain_em(
            model, X, iterations, sample_weight
        )
        title = f"EM, {model.n_components} {model.covariance_type} components"
        return Animation(
            [Scene.of(track, X, title, ending, sample_weight, **scene_options)]
        )
    mixtures = drawn_run(model)
    collapse = None
    if isinstance(model, Collapse):
        # The message starts "component 2 is empty" or "component 2 collapsed".
        empty = "empty" in str(model)
        component = str(model).split()[1]
        template = scenes.EMPTIED if empty else scenes.COLLAPSED
        collapse = Ending(template.format(component), midway=True, unbounded=not empty)
    track = Track(mixtures, [m.log_likelihood(X) for m in mixtures])
    return Animation([Scene.of(track, X, "EM", collapse)])


def page(data: dict[str, Any], live: bool = False) -> str:
    """Return the player as one web page, with its style, its script and `data` inline.

    With `live`, the page also has the playground's script, which asks a server for new
    runs.
    """

    def read(*names: str) -> str:
        folder = files(__package__) / "page"
        return "".join((folder / name).read_text("utf-8") for name in names)

    scripts = ["player.js", "live.js"] if live else ["player.js"]
    # Each part replaces a comment such as /*STYLE*/ in player.html.
    parts = {
        "STYLE": read("player.css"),
        "SCRIPT": read(*scripts),
        # Escaping < keeps a user's text from closing the page's script element.
        "DATA": json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
    }
    return re.sub(r"/\*([A-Z]+)\*/", lambda mark: parts[mark[1]], read("player.html"))
