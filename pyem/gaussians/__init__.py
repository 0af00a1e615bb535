"""The model: its parameters, the sums of a pass, and the two steps."""

from .mixture import Mixture

__all__ = ["Mixture"]
