"""The one image decoder. The screen, the masks and the model all see what it returns."""

import io
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import PIL.Image
from PIL import ExifTags, ImageOps, UnidentifiedImageError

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
    Image,
    ImageError,
    Reading,
    bounds_of,
)
from audit_engine.schema.card import Window

_FORMATS = ("PNG", "JPEG", "BMP", "TIFF", "WEBP")
_PHOTOMETRIC, _PLAINLY = 262, Reading()
_ORIENTING = frozenset({"exif", "xmp", "XML:com.adobe.xmp", "Raw profile type exif"})
_BIT_DEPTHS = (8, 10, 12, 14, 16)

# Pillow warns from 89 megapixels; MAX_PIXELS is the limit here, and refuses with a reason.
warnings.simplefilter("ignore", PIL.Image.DecompressionBombWarning)


@contextmanager
def opened(source: Path | bytes) -> Iterator[PIL.Image.Image]:
    """Open an image lazily. Any failure, while decoding too, becomes an ImageError."""
    try:
        if (len(source) if isinstance(source, bytes) else source.stat().st_size) == 0:
            raise ImageError("the file is empty")
        # Given a name, Pillow maps an uncompressed TIFF into memory, and then turns it wrongly.
        file = io.BytesIO(source) if isinstance(source, bytes) else source.open("rb")
        with file, PIL.Image.open(file, formats=_FORMATS) as image:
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
    except PIL.Image.DecompressionBombError as error:
        raise ImageError(TOO_LARGE) from error
    except (OSError, SyntaxError, ValueError, EOFError, TypeError, KeyError, struct.error) as error:
        if isinstance(error, OSError) and error.errno:
            raise ImageError(os_reason(error)) from error
        raise ImageError(DAMAGED) from error


def is_dicom(path: Path) -> bool:
    """Recognise DICOM by its content, or by its name where the file is too old to have
    a preamble.
    """
    start = _start(path)
    old = start.startswith((b"\x08\0", b"\x02\0")) and path.suffix.lower() in DICOM_SUFFIXES
    return old or start[128:] == b"DICM"


def read_header(path: Path) -> Header:
    if is_dicom(path):
        from audit_engine.data import dicom  # Slow to import, and often unused.

        return dicom.read_dicom_header(path)
    with opened(path) as image:
        # Pillow has already turned a TIFF. Looking for EXIF in a PNG would decode all of it.
        may_turn = image.format != "TIFF" and not _ORIENTING.isdisjoint(image.info)
        exif = PIL.Image.Image.getexif(image) if may_turn else PIL.Image.Exif()
        turned = exif.get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
        shape = (image.width, image.height) if turned else (image.height, image.width)
        facts = file_facts.of_shape(shape) | file_facts.of_raster(image)
        return Header(shape, _is_deep_grey(image) or _is_deep_colour(image), file_facts=facts)


def read_image(path: Path, reading: Reading = _PLAINLY) -> Image:
    """Decode an image, upright and at its native depth. Transparent pixels are laid over black.

    In a deep PNG or TIFF, white is the top of the depth of the whole set, or of its own
    depth if that is greater. Values that no usual depth holds are shown by their own range.
    """
    if is_dicom(path):
        from audit_engine.data import dicom

        return dicom.read_dicom(path, reading)
    with opened(path) as image:
        if (values := _deep_values(image, path)) is not None:
            own = _bits_used(values)
            depth = own if own in (None, 1) else max(own or 0, reading.bits)
            white_is_zero = getattr(image, "tag_v2", {}).get(_PHOTOMETRIC) == 0
            window = (0, 2**depth - 1) if depth else None
            found = Image(np.atleast_3d(values), window, inverted=white_is_zero)
            if reading.chosen and values.ndim == 2 and reading.window not in ("first", "table"):
                bounds = bounds_of(reading.window) if isinstance(reading.window, Window) else None
                return replace(found, window=bounds, encoding="windowed")
            return found
        _widen_transparent_grey(image)
        ImageOps.exif_transpose(image, in_place=True)
        if image.has_transparency_data:
            black = PIL.Image.new("RGBA", image.size, "black")
            image = PIL.Image.alpha_composite(black, image.convert("RGBA"))
        return Image(np.asarray(image if image.mode == "RGB" else image.convert("RGB")))


def decode(path: Path, reading: Reading = _PLAINLY) -> Pixels:
    """Decode an image for the screen, in 8-bit RGB."""
    return read_image(path, reading).pixels


def depth_of(path: Path) -> tuple[int, float, float]:
    """Return the bits that a deep image uses, or 0, and its lowest and highest usual values."""
    with opened(path) as stored:
        values = _deep_values(stored, path)
        return (0, 0, 0) if values is None else (_bits_used(values) or 0, *_usual_range(values))


def _usual_range(values: np.ndarray) -> tuple[float, float]:
    low, high = np.quantile(values.ravel()[:: 1 + values.size // 100_000], [0.001, 0.999])
    return float(low), float(high)


def _bits_used(values: np.ndarray) -> int | None:
    """Return the smallest usual depth that holds all but a few hot pixels. 1 stands for
    fractions.
    """
    low, high = _usual_range(values)
    if values.dtype.kind == "f" and high < 32:
        return 1 if low > -0.1 and high < 1.1 else None
    return next((bits for bits in _BIT_DEPTHS if low >= 0 and high < 2**bits), None)


def _start(path: Path) -> bytes:
    try:
        if not path.is_file():  # Opening a pipe would wait for ever.
            return b""
        with path.open("rb", buffering=0) as file:
            return file.read(132)
    except OSError:  # Reported by whoever goes on to read it.
        return b""


def _has_more_frames(image: PIL.Image.Image) -> bool:
    """Return whether the file holds several images. A smaller second page is only a thumbnail."""
    if getattr(image, "n_frames", 1) == 1:
        return False
    size = image.size
    image.seek(1)
    second = image.size
    image.seek(0)
    return second >= size


def _widen_transparent_grey(image: PIL.Image.Image) -> None:
    """Scale a shallow PNG's transparent grey to 8 bits.

    Pillow stretches 2 and 4-bit greys to 8 bits, but not the one that is transparent.
    """
    if image.format == "PNG" and image.mode == "L" and "transparency" in image.info:
        steps = {"L;2": 3, "L;4": 15}.get(getattr(image, "tile")[0].args, 255)  # noqa: B009
        if image.info["transparency"] <= steps:
            image.info["transparency"] *= 255 // steps


def _is_deep_grey(image: PIL.Image.Image) -> bool:
    return image.mode.startswith(("I", "F"))


def _is_deep_colour(image: PIL.Image.Image) -> bool:
    """Return whether it is 16-bit colour.

    Pillow keeps only the high byte of these, which would turn 12 bits nearly black.
    """
    if image.mode not in ("RGB", "RGBA") or "transparency" in image.info:
        return False
    deep = any(f"{image.mode};16" in str(tile.args) for tile in getattr(image, "tile", ()))
    has_exif = deep and (image.format == "TIFF" or "exif" in image.info)
    return deep and not (has_exif and image.getexif().get(ExifTags.Base.Orientation, 1) != 1)


def _deep_values(image: PIL.Image.Image, path: Path) -> np.ndarray | None:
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
