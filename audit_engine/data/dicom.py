"""Reading DICOM: the pixels with their window, and the tags that describe the case."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom import pixels as processing
from pydicom import uid
from pydicom.multival import MultiValue

from audit_engine.base.errors import os_reason
from audit_engine.data import file_facts
from audit_engine.data.image import (
    DAMAGED,
    MAX_PIXELS,
    TOO_LARGE,
    Header,
    Image,
    ImageError,
    to_pixels,
)

_TAGS = {
    "site": ("InstitutionName",),
    "device": ("Manufacturer", "ManufacturerModelName"),
    "modality": ("Modality",),
    "view": ("ViewPosition",),
    "sex": ("PatientSex",),
}
Window = tuple[float, float] | None
_SCALE_TAGS = ("PhotometricInterpretation", "BitsStored", "RescaleSlope", "RescaleIntercept")
_AGE_UNITS = {"Y": 1, "M": 12, "W": 52.18, "D": 365.25}
_PIXEL_TAGS = ("PixelData", "FloatPixelData", "DoubleFloatPixelData")

# pydicom warns of every small departure from the standard, and quotes the patient's values.
warnings.filterwarnings("ignore", module=r"pydicom\..*")


def read_dicom_header(path: Path) -> Header:
    with _opened(path) as file:
        found = {
            name: " ".join(_text(file, t) for t in tags).strip() for name, tags in _TAGS.items()
        }
        found["age"] = _age(_text(file, "PatientAge"))
        attributes = {name: value for name, value in found.items() if value}
        shape = (file.Rows, file.Columns)
        facts = file_facts.of_shape(shape) | {
            file_facts.FORMAT: f"DICOM, {_text(file, 'BitsStored')}-bit",
            file_facts.COMPRESSION: file.file_meta.TransferSyntaxUID.name,
        }
        return Header(
            shape, int(file.get("BitsStored") or 0) > 8, _text(file, "PatientID"), attributes, facts
        )


def read_dicom(path: Path) -> Image:
    """Decode the rescaled values, with the window and polarity that the file asks for."""
    with _opened(path) as file:
        values, kind = _stored_values(file), _text(file, "PhotometricInterpretation")
        window: Window
        if kind == "PALETTE COLOR":
            values = processing.apply_color_lut(values, file)[..., :3]
            window = (0, 255 if values.max() < 256 else 65535)
        elif file.get("SamplesPerPixel", 1) == 3:  # pydicom has already converted YBR.
            window = (0, 2**file.BitsStored - 1)
        else:
            if file.get("ModalityLUTSequence") or file.get("RescaleSlope") is not None:
                values = processing.apply_modality_lut(values, file)
            values, window = _with_window(values, file)
        encoding = " ".join(["DICOM", *(_text(file, tag) for tag in _SCALE_TAGS)])
        is_eight_bit = file.BitsStored <= 8 and window is not None
        if values.dtype == np.uint8 and (window != (0, 255) or kind == "MONOCHROME1"):
            values = values.astype(np.uint16)
        image = Image(np.atleast_3d(values), window, kind == "MONOCHROME1", encoding)
        return Image(to_pixels(image.pixels)) if is_eight_bit or not image.deep else image


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        file = pydicom.dcmread(path, force=True, defer_size=4096)
        if "TransferSyntaxUID" not in file.file_meta:  # Very old files have no preamble.
            file.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
        if not any(tag in file for tag in _PIXEL_TAGS):
            complete = "SOPClassUID" in file and "Image" not in file.SOPClassUID.name
            raise ImageError("it is a DICOM record that holds no image" if complete else DAMAGED)
        if (frames := int(file.get("NumberOfFrames") or 1)) > 1:
            raise ImageError(
                f"it has {frames} frames, as a volume or a film does, and CueCheck audits "
                "classifiers of single 2D images"
            )
        if file.Rows * file.Columns > MAX_PIXELS:
            raise ImageError(TOO_LARGE)
        yield file
    except ImageError:
        raise
    except Exception as error:  # A damaged file can make pydicom raise almost anything.
        if isinstance(error, OSError) and error.errno:
            raise ImageError(os_reason(error)) from error
        raise ImageError(DAMAGED) from error


def _stored_values(file: Any) -> np.ndarray:
    syntax = file.file_meta.TransferSyntaxUID
    try:
        decoder = processing.get_decoder(syntax)
    except NotImplementedError as error:
        raise ImageError(f"its compression ({syntax.name}) cannot be decoded") from error
    plugins = decoder.available_plugins
    if syntax == uid.JPEGExtended12Bit and file.BitsStored > 8 and "pylibjpeg" not in plugins:
        raise ImageError(
            "it is 12-bit JPEG, which needs the package pylibjpeg-libjpeg (GPL) to be installed"
        )
    # GDCM can abort the whole process on a damaged file, so it is the last resort.
    plugin = next((name for name in plugins if name != "gdcm"), "")
    return np.asarray(processing.pixel_array(file, decoding_plugin=plugin))


def _with_window(values: np.ndarray, file: Any) -> tuple[np.ndarray, Window]:
    """Return the values after any curve, and the two of them that are black and white.

    pydicom's `apply_windowing` does not return those two, and clips what lies beyond them.
    """
    centre, width = (_first(file.get(tag)) for tag in ("WindowCenter", "WindowWidth"))
    if centre is not None and width is not None and width > 0:
        function = _text(file, "VOILUTFunction")
        if function == "SIGMOID":
            return np.tanh(2 * (values - centre) / width), (-1, 1)
        if function != "LINEAR_EXACT" and width > 1:
            centre, width = centre - 0.5, width - 1
        return values, (centre - width / 2, centre + width / 2)
    if file.get("VOILUTSequence"):
        bits = file.VOILUTSequence[0].LUTDescriptor[2]
        return processing.apply_voi(values.astype(np.int32), file), (0, 2**bits - 1)
    return values, (0, 255) if values.dtype == np.uint8 and file.BitsStored == 8 else None


def _first(value: Any) -> float | None:
    value = next(iter(value), None) if isinstance(value, MultiValue) else value
    return None if value in (None, "") else float(value)


def _text(file: Any, tag: str) -> str:
    return str(file.get(tag) or "").strip()


def _age(text: str) -> str:
    """Return the age in years, from DICOM's form such as 045Y or 018M."""
    number, unit = text.rstrip("YMWD"), text[-1:]
    return f"{round(int(number) / _AGE_UNITS.get(unit, 1), 1):g}" if number.isdecimal() else ""
