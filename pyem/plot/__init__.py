"""Pictures and animations of mixtures, of EM's progress, and of classifiers.

Each still picture is drawn on the matplotlib axes `ax`, or on new ones, and returns
them. A scatter plot shows at most 5,000 points, chosen at random, so large data is
quick. `animate` returns an animation that shows in a notebook or is saved to a file.

The modules are best read in this order:

- `mixtures` converts a fitted model, or a student's lists, to one type for drawing.
- `drawing` has the colours, shapes and helpers that all the pictures share.
- `figures` draws the still pictures.
- `scenes` turns a run of EM into the frames of an animation.
- `steps` supplies the words, formulas and code shown beside each frame.
- `rerun` runs an estimator's settings again as plain EM, to be animated.
- `player` has `animate`, and builds the web page from the files in `page/`.
- `gif` draws the same frames as a GIF.
"""

from .figures import bic, boundary, classes, likelihood, mistakes, mixture, save, trails
from .player import animate

__all__ = [
    "animate",
    "bic",
    "boundary",
    "classes",
    "likelihood",
    "mistakes",
    "mixture",
    "save",
    "trails",
]
