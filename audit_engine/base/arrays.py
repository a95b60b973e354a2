"""Names for the kinds of array that pass between modules, and one quick reduction."""

from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]
"""An upright RGB image: height x width x 3."""

Levels = NDArray[Any]
"""Grey levels from 0 to 255: `Pixels`, or for a deep image, float32 in 1 or 3 channels."""

Mask = NDArray[np.bool_]
"""True where a region lies: height x width."""

Patches = NDArray[np.float32]
"""What the finder's backbone makes of an image: rows x columns x features."""

Position = int | np.integer
"""An image's place in its set."""

Flags = NDArray[np.bool_]
Floats = NDArray[np.float64]
Ints = NDArray[np.int64]


def channel_max(values: np.ndarray) -> np.ndarray:
    """Return each pixel's largest channel, many times quicker than `max(axis=2)` does."""
    return np.asarray(reduce(np.maximum, np.moveaxis(values, 2, 0)))
