"""What a file tells of how its image was made. Any of it can give away the label."""

from PIL import ExifTags, Image

SIZE, ASPECT, FORMAT = "image size", "aspect ratio", "file format"
COMPRESSION, CAMERA = "compression", "camera"

_STANDARD_TABLE_SUM = 3688
"""Of the JPEG standard's example table for luminance, which encoders scale by their quality."""


def of_shape(shape: tuple[int, int]) -> dict[str, str]:
    height, width = shape
    return {SIZE: str(round((height * width) ** 0.5)), ASPECT: f"{width / height:.2f}"}


def of_raster(image: Image.Image) -> dict[str, str]:
    """Call it before the pixels are read: it needs only the header."""
    kind = "JPEG" if image.format == "MPO" else str(image.format)
    colour = "colour" if Image.getmodebase(image.mode) == "RGB" or image.mode == "P" else "grey"
    facts = {
        FORMAT: f"{kind}, {colour}"
        + (", 16-bit or more" if image.mode.startswith(("I", "F")) else "")
    }
    if tables := getattr(image, "quantization", None):
        facts[COMPRESSION] = str(_jpeg_quality(next(iter(tables.values()))))
    if image.format == "TIFF" or "exif" in image.info:
        tags = (image.getexif().get(tag, "") for tag in (ExifTags.Base.Make, ExifTags.Base.Model))
        facts[CAMERA] = " ".join(str(tag).replace("\0", "").strip() for tag in tags).strip()
    return facts


def _jpeg_quality(table: list[int]) -> int:
    scale = 100 * sum(table) / _STANDARD_TABLE_SUM
    return round(100 - scale / 2 if scale <= 100 else 5000 / scale)
