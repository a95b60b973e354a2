"""What the decoders share: their error, their limit, and scaling deep values to 8 bits."""

from dataclasses import dataclass, field

import numpy as np

from audit_engine.base.arrays import Pixels
from audit_engine.base.errors import InputError

MAX_PIXELS = 150_000_000
VOLUME = "it is a volume, and CueCheck audits classifiers of 2D images"
DAMAGED = "the file is damaged or cut short"
TOO_LARGE = f"it has more than {MAX_PIXELS // 1_000_000} megapixels"

_BIT_DEPTHS = (8, 10, 12, 14, 16)


class ImageError(InputError):
    """An image that cannot be used. `reason` names no file, so a report may print it."""

    def __init__(self, reason: str, remedy: str = "Replace it with a good copy.") -> None:
        super().__init__(f"The image cannot be read: {reason}.", remedy)
        self.reason = reason


@dataclass(frozen=True)
class Header:
    shape: tuple[int, int]
    """The height and width once upright."""
    deep: bool = False
    """More than 8 bits, with nothing in the file to say how many are used."""
    patient: str = ""
    attributes: dict[str, str] = field(default_factory=dict)
    file_facts: dict[str, str] = field(default_factory=dict)


def bits_used(values: np.ndarray) -> int | None:
    """The smallest usual depth that holds all but a few hot pixels. 1 stands for fractions."""
    low, high = np.quantile(values.ravel()[:: 1 + values.size // 100_000], [0.001, 0.999])
    if values.dtype.kind == "f" and high < 32:
        return 1 if low > -0.1 and high < 1.1 else None
    return next((bits for bits in _BIT_DEPTHS if low >= 0 and high < 2**bits), None)


def to_eight_bits(values: np.ndarray, low: float, high: float) -> Pixels:
    scaled = (values.astype(np.float32) - np.float32(low)) * np.float32(255 / (high - low or 1))
    return np.asarray(np.rint(scaled.clip(0, 255)), dtype=np.uint8)
