"""The one image decoder. The screen, the masks and the model all see what it returns."""

import io
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from audit_engine.base.arrays import Pixels
from audit_engine.base.errors import os_reason
from audit_engine.base.names import DICOM_SUFFIXES
from audit_engine.data import file_facts
from audit_engine.data.image import (
    DAMAGED,
    MAX_PIXELS,
    TOO_LARGE,
    VOLUME,
    Header,
    ImageError,
    bits_used,
    to_eight_bits,
)

_FORMATS = ("PNG", "JPEG", "BMP", "TIFF", "WEBP")
_PHOTOMETRIC = 262

# Pillow warns from 89 megapixels; MAX_PIXELS is the limit here, and refuses with a reason.
warnings.simplefilter("ignore", Image.DecompressionBombWarning)


@contextmanager
def opened(source: Path | bytes) -> Iterator[Image.Image]:
    """Open an image lazily. Any failure, while decoding too, becomes an ImageError."""
    try:
        if (len(source) if isinstance(source, bytes) else source.stat().st_size) == 0:
            raise ImageError("the file is empty")
        file = io.BytesIO(source) if isinstance(source, bytes) else source
        with Image.open(file, formats=_FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise ImageError(TOO_LARGE)
            # A camera's JPEG may carry a preview as a second frame.
            if image.format != "MPO" and _has_more_frames(image):
                raise ImageError(VOLUME if image.format == "TIFF" else "it is an animation")
            yield image
    except UnidentifiedImageError as error:
        start = source[:4] if isinstance(source, bytes) else _start(source)[:4]
        if start in (b"II*\0", b"MM\0*"):
            raise ImageError(
                "it is damaged, or a kind of TIFF that is not read, such as 64-bit"
            ) from error
        raise ImageError("its content is not a readable image") from error
    except Image.DecompressionBombError as error:
        raise ImageError(TOO_LARGE) from error
    except (OSError, SyntaxError, ValueError, EOFError, TypeError, KeyError, struct.error) as error:
        if isinstance(error, OSError) and error.errno:
            raise ImageError(os_reason(error)) from error
        raise ImageError(DAMAGED) from error


def is_dicom(path: Path) -> bool:
    """By its content, or by its name where the file is too old to have a preamble."""
    start = _start(path)
    old = path.suffix.lower() in DICOM_SUFFIXES and start.startswith((b"\x08\0", b"\x02\0"))
    return old or start[128:] == b"DICM"


def read_header(path: Path) -> Header:
    if is_dicom(path):
        from audit_engine.data import dicom  # Slow to import, and often unused.

        return dicom.read_dicom_header(path)
    with opened(path) as image:
        # Pillow has already turned a TIFF. Looking for EXIF in a PNG would decode all of it.
        has_exif = image.format != "TIFF" and "exif" in image.info
        turned = has_exif and image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
        shape = (image.width, image.height) if turned else (image.height, image.width)
        facts = file_facts.of_shape(shape) | file_facts.of_raster(image)
        return Header(shape, _is_deep_grey(image) or _is_deep_colour(image), file_facts=facts)


def decode(path: Path, bits: int = 0) -> Pixels:
    """Upright 8-bit RGB. Transparent pixels are laid over black.

    Deep values are scaled from `bits`, the depth of the whole set, or from their own if greater.
    Those that no usual depth holds are scaled from their range.
    """
    if is_dicom(path):
        from audit_engine.data import dicom

        return dicom.read_pixels(path)
    with opened(path) as stored:
        if (values := _deep_values(stored, path)) is not None:
            own = bits_used(values)
            depth = own if own in (None, 1) else max(own or 0, bits)
            span = (0, 2**depth - 1) if depth else (values.min(), values.max())
            white_is_zero = getattr(stored, "tag_v2", {}).get(_PHOTOMETRIC) == 0
            image = Image.fromarray(to_eight_bits(values, *span[:: -1 if white_is_zero else 1]))
        else:
            _widen_transparent_grey(stored)
            image = stored
            ImageOps.exif_transpose(image, in_place=True)
        if image.has_transparency_data:
            black = Image.new("RGBA", image.size, "black")
            image = Image.alpha_composite(black, image.convert("RGBA"))
        return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def depth_of(path: Path) -> int:
    """The bits that a deep image uses, or 0."""
    with opened(path) as stored:
        values = _deep_values(stored, path)
        return 0 if values is None else bits_used(values) or 0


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


def _start(path: Path) -> bytes:
    try:
        if not path.is_file():  # Opening a pipe would wait for ever.
            return b""
        with path.open("rb") as file:
            return file.read(132)
    except OSError:  # Reported by whoever goes on to read it.
        return b""


def _has_more_frames(image: Image.Image) -> bool:
    """A smaller second page is only a thumbnail."""
    if getattr(image, "n_frames", 1) == 1:
        return False
    size = image.size
    image.seek(1)
    second = image.size
    image.seek(0)
    return second >= size


def _widen_transparent_grey(image: Image.Image) -> None:
    """Pillow stretches 2 and 4-bit greys to 8 bits, but not the one that is transparent."""
    if image.format == "PNG" and image.mode == "L" and "transparency" in image.info:
        steps = {"L;2": 3, "L;4": 15}.get(getattr(image, "tile")[0].args, 255)  # noqa: B009
        if image.info["transparency"] <= steps:
            image.info["transparency"] *= 255 // steps


def _is_deep_grey(image: Image.Image) -> bool:
    return image.mode.startswith(("I", "F"))


def _is_deep_colour(image: Image.Image) -> bool:
    """Pillow keeps only the high byte of these, which would turn 12 bits nearly black."""
    if image.mode not in ("RGB", "RGBA") or "transparency" in image.info:
        return False
    deep = any(f"{image.mode};16" in str(tile.args) for tile in getattr(image, "tile", ()))
    has_exif = deep and (image.format == "TIFF" or "exif" in image.info)
    return deep and not (has_exif and image.getexif().get(ExifTags.Base.Orientation, 1) != 1)


def _deep_values(image: Image.Image, path: Path) -> np.ndarray | None:
    if _is_deep_colour(image):
        values = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
        if values is None:
            raise ImageError(DAMAGED)
        opacity = values[..., 3:] / (values[..., 3:].max() or 1) if values.shape[2] == 4 else 1
        return np.asarray(values[..., 2::-1] * opacity, dtype=np.uint16)
    if not _is_deep_grey(image):
        return None
    values = np.nan_to_num(np.asarray(ImageOps.exif_transpose(image)), posinf=0, neginf=0)
    return np.where(values == image.info.get("transparency"), 0, values)
