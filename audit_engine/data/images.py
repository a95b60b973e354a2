"""The one image decoder. The screen, the masks and the model all see what it returns."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from audit_engine.arrays import Pixels
from audit_engine.errors import InputError, os_reason

MAX_PIXELS = 150_000_000
VOLUME = "it is a volume, and CueCheck audits classifiers of 2D images"

_FORMATS = ("PNG", "JPEG", "BMP", "TIFF", "WEBP")
_BIT_DEPTHS = (8, 10, 12, 14, 16)

# Pillow warns from 89 megapixels; MAX_PIXELS is the limit here, and refuses with a reason.
warnings.simplefilter("ignore", Image.DecompressionBombWarning)


class ImageError(InputError):
    """An image that cannot be used. `reason` names no file, so a report may print it."""

    def __init__(self, reason: str, remedy: str = "Replace it with a good copy.") -> None:
        super().__init__(f"The image cannot be read: {reason}.", remedy)
        self.reason = reason


@contextmanager
def opened(source: Path | bytes) -> Iterator[Image.Image]:
    """Open an image lazily. Any failure, while decoding too, becomes an ImageError."""
    too_large = f"it has more than {MAX_PIXELS // 1_000_000} megapixels"
    try:
        if (len(source) if isinstance(source, bytes) else source.stat().st_size) == 0:
            raise ImageError("the file is empty")
        file = io.BytesIO(source) if isinstance(source, bytes) else source
        with Image.open(file, formats=_FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise ImageError(too_large)
            # A camera's JPEG may carry a preview as a second frame.
            if image.format != "MPO" and getattr(image, "n_frames", 1) > 1:
                raise ImageError(VOLUME)
            yield image
    except UnidentifiedImageError as error:
        raise ImageError("its content is not a readable image") from error
    except Image.DecompressionBombError as error:
        raise ImageError(too_large) from error
    except (OSError, SyntaxError, ValueError, EOFError) as error:
        if isinstance(error, OSError) and error.errno:
            raise ImageError(os_reason(error)) from error
        raise ImageError("the file is damaged or cut short") from error


def decode(path: Path) -> Pixels:
    """Upright 8-bit RGB. Transparent pixels are laid over black."""
    with opened(path) as stored:
        image = ImageOps.exif_transpose(stored)
        if image.mode.startswith(("I", "F")):
            image = Image.fromarray(_to_eight_bits(np.asarray(image, dtype=np.float64), image.mode))
        elif image.has_transparency_data:
            black = Image.new("RGBA", image.size, "black")
            image = Image.alpha_composite(black, image.convert("RGBA"))
        return np.asarray(image.convert("RGB"))


def upright_shape(path: Path) -> tuple[int, int]:
    """The height and width that `decode` would give, from the header alone."""
    with opened(path) as image:
        # Pillow has already turned a TIFF. Looking for EXIF in a PNG would decode all of it.
        has_exif = image.format != "TIFF" and "exif" in image.info
        turned = has_exif and image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
        return (image.width, image.height) if turned else (image.height, image.width)


def resized(pixels: Pixels, shape: tuple[int, ...]) -> Pixels:
    """Stretch to the height and width in `shape`."""
    if pixels.shape[:2] == shape[:2]:
        return pixels
    size = (shape[1], shape[0])
    return np.asarray(Image.fromarray(pixels).resize(size, Image.Resampling.BILINEAR))


def shape_within(shape: tuple[int, ...], longest: int) -> tuple[int, int]:
    """The height and width that keep the proportions and do not exceed `longest`."""
    scale = min(1.0, longest / max(shape[:2]))
    return max(1, round(shape[0] * scale)), max(1, round(shape[1] * scale))


def _to_eight_bits(values: np.ndarray, mode: str) -> Pixels:
    """Scale from the smallest usual bit depth that holds the values, else from their range."""
    values = np.nan_to_num(values, posinf=0, neginf=0)
    low, high = float(values.min()), float(values.max())
    if mode == "F" and low >= 0 and high <= 1:
        low, high = 0.0, 1.0
    elif low >= 0 and high < 2 ** _BIT_DEPTHS[-1]:
        low, high = 0.0, next(2**bits - 1 for bits in _BIT_DEPTHS if high < 2**bits)
    return np.asarray(np.rint((values - low) * 255 / (high - low or 1)), dtype=np.uint8)
