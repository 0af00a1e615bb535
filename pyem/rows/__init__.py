"""Input, and who maps over its chunks: threads, files or Dask."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
_FLOATS = np.dtype(np.float64), np.dtype(np.float32)


def readable(X: Array) -> bool:
    """Whether the kernel can read these points where they lie."""
    return X.dtype in _FLOATS
