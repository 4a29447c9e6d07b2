"""Array types. Unless its name says otherwise, an array has one entry for each node. A node's index is its row."""

import numpy as np
from numpy.typing import NDArray

Mask = NDArray[np.bool_]
Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Scores = NDArray[np.int32]
"""32 bits wide, because NumPy makes and adds these in half the time."""

LARGEST_AMOUNT = 2**52
"""The cap on a resource amount (4 PiB), so that sums and percentages fit in 64 bits."""


def any_set(mask: Mask) -> bool:
    return bool(np.count_nonzero(mask))  # several times as fast as any()


def highest(values: Ints | Scores | Floats) -> int:
    return int(values[values.argmax()])  # twice as fast as max()


def lowest(values: Ints | Floats) -> int:
    return int(values[values.argmin()])
