"""Names for the kinds of array that pass between modules."""

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]
"""An upright RGB image: height x width x 3."""

Mask = NDArray[np.bool_]
"""True where a region lies: height x width."""

Position = int | np.integer
"""An image's place in its dataset."""

Flags = NDArray[np.bool_]
Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
