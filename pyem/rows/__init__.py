"""The data: checking what callers pass, and visiting it a chunk at a time.

Everything that pyem computes from data is a sum over its rows, and sums add. So the
rest of the package only says what to compute from one chunk of rows. This package
decides how to cut the data into chunks, and who works on them.

- `arrays` checks users' input and turns it into arrays.
- `chunks` has `Rows`, whose `fold` adds up a function of every chunk.
- `cost` estimates how long a pass over rows takes.
- `threads` runs tasks on a thread pool, and `dask` runs them on a cluster.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
_FLOATS = np.dtype(np.float64), np.dtype(np.float32)


def readable(X: Array) -> bool:
    """Return whether the kernel can read these points without converting them."""
    return X.dtype in _FLOATS
