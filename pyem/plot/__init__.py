"""Pictures of mixtures. Each function draws on `ax`, or on new axes, and returns them.

At most 5,000 points are drawn, chosen at random, so large data is quick.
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
