"""Reading DICOM: the pixels with their window, and the tags that describe the case."""

import itertools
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
from audit_engine.data.dicom_decoder import decode_apart
from audit_engine.data.image import (
    DAMAGED,
    DICOM_IDS,
    MAX_PIXELS,
    TOO_LARGE,
    FileWindows,
    Header,
    Image,
    ImageError,
    Reading,
    bounds_of,
    to_pixels,
)
from audit_engine.schema.card import Window, WindowChoice

_TAGS = {
    "site": ("InstitutionName",),
    "device": ("Manufacturer", "ManufacturerModelName"),
    "modality": ("Modality",),
    "view": ("ViewPosition",),
    "sex": ("PatientSex",),
}
Bounds = tuple[float, float] | None
_FUNCTIONAL_GROUPS = ("PixelValueTransformationSequence", "FrameVOILUTSequence")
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
            shape,
            int(file.get("BitsStored") or 0) > 8,
            _text(file, "PatientID"),
            attributes,
            facts,
            _text(file, "IssuerOfPatientID"),
            {tag: value for tag in DICOM_IDS if (value := _text(file, tag))},
            _offered_windows(_with_functional_groups(file)),
        )


def read_dicom(path: Path, reading: Reading) -> Image:
    """Decode the rescaled values, with the window that `reading` asks for, or else the file."""
    with _opened(path) as file:
        values, kind = _stored_values(file, path), _text(file, "PhotometricInterpretation")
        window: Bounds
        if kind == "PALETTE COLOR":
            values = processing.apply_color_lut(values, file)[..., :3]
            window = (0, 255 if values.max() < 256 else 65535)
        elif file.get("SamplesPerPixel", 1) == 3:  # pydicom has already converted YBR.
            window = (0, 2**file.BitsStored - 1)
        elif reading.as_in_0_4:
            is_rescaled = file.get("ModalityLUTSequence") or file.get("RescaleSlope") is not None
            values = processing.apply_modality_lut(values, file) if is_rescaled else values
            values, window = _with_window(values, file, "first")
        else:
            values, window = _grey(values, _with_functional_groups(file), reading.window)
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


def _stored_values(file: Any, path: Path) -> np.ndarray:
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
    if not syntax.is_compressed:
        return np.asarray(processing.pixel_array(file))
    if (values := decode_apart(path)) is None:
        raise ImageError(DAMAGED)
    return values


def _with_functional_groups(file: Any) -> Any:
    """Move an enhanced file's rescale and window to where a classic file has them."""
    for groups in ("SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence"):
        for group, name in itertools.product(file.get(groups) or (), _FUNCTIONAL_GROUPS):
            for item in (group.get(name) or ())[:1]:
                file.update(item)
    return file


def _grey(stored: np.ndarray, file: Any, choice: WindowChoice | None) -> tuple[np.ndarray, Bounds]:
    slope, intercept = (_numbers(file, tag) for tag in ("RescaleSlope", "RescaleIntercept"))
    rescale, values = ((slope or [1])[0] or 1, (intercept or [0])[0]), stored
    if file.get("ModalityLUTSequence"):
        values = processing.apply_modality_lut(stored, file)
    elif rescale != (1, 0):
        values = stored * float(rescale[0]) + rescale[1]
    is_picture = file.BitsStored <= 8 and values is stored  # It has been windowed already.
    values, window = _with_window(
        values, file, None if is_picture and choice != "table" else choice
    )
    if window is None and (limits := _numbers(file, "PixelPaddingValue")):
        limits += _numbers(file, "PixelPaddingRangeLimit")
        tissue = (stored < min(limits)) | (stored > max(limits))
        if tissue.any():  # Padding is shown black, and must not set the range.
            black = np.max if _text(file, "PhotometricInterpretation") == "MONOCHROME1" else np.min
            values = np.where(tissue, values, black(values[tissue]))
    return values, window


def _with_window(
    values: np.ndarray, file: Any, choice: WindowChoice | None
) -> tuple[np.ndarray, Bounds]:
    """Return the values after any curve, and the two of them that are black and white.

    pydicom's `apply_windowing` does not return those two, and clips what lies beyond them.
    """
    listed, tables = _listed_windows(file), file.get("VOILUTSequence")
    if choice == "range":
        return values, None
    if tables and (choice == "table" or not (listed or isinstance(choice, Window))):
        return _through_table(values, tables[0], file)
    window = choice.changed(offset=0) if isinstance(choice, Window) else next(iter(listed), None)
    if window is None:
        return values, (0, 255) if values.dtype == np.uint8 and file.BitsStored == 8 else None
    function = _text(file, "VOILUTFunction") if window in listed else ""
    if function == "SIGMOID":
        return np.tanh(2 * (values - window.centre) / window.width), (-1, 1)
    if function == "LINEAR_EXACT":
        return values, (window.centre - window.width / 2, window.centre + window.width / 2)
    return values, bounds_of(window)


def _through_table(values: np.ndarray, table: Any, file: Any) -> tuple[np.ndarray, Bounds]:
    """Look the values up. pydicom's `apply_voi` wraps the index of a table of 8-bit entries."""
    count, first, bits = table.LUTDescriptor
    entries = table.LUTData
    if isinstance(entries, bytes):
        order = "<" if file.file_meta.TransferSyntaxUID.is_little_endian else ">"
        is_packed = len(entries) < 2 * (count or 65536)
        entries = np.frombuffer(entries, "u1" if is_packed else f"{order}u2")
    entries = np.array(entries, dtype=np.uint16, ndmin=1)
    if first > 32767 and values.min() < 0:  # A signed number that was saved as unsigned.
        first -= 65536
    used = int(entries.max()).bit_length()  # Some files declare 16 bits for a table of 12.
    places = (np.rint(values).astype(np.int64) - first).clip(0, len(entries) - 1)
    return entries[places], (0, 2 ** (bits if 0 <= bits - used < 3 else max(1, used)) - 1)


def _offered_windows(file: Any) -> FileWindows | None:
    """Return None for a file that is shown as stored: one in colour, or of 8 bits and no more."""
    listed, table = _listed_windows(file), bool(file.get("VOILUTSequence"))
    is_grey = _text(file, "PhotometricInterpretation").startswith("MONOCHROME")
    is_deep = int(file.get("BitsStored") or 0) > 8
    if not is_grey or not (listed or table or is_deep):
        return None
    is_ct = _text(file, "Modality") == "CT" or _text(file, "RescaleType") == "HU"
    return FileWindows(listed, table, is_ct, is_deep)


def _listed_windows(file: Any) -> tuple[Window, ...]:
    pairs = zip(_numbers(file, "WindowCenter"), _numbers(file, "WindowWidth"), strict=False)
    return tuple(Window(centre=centre, width=width) for centre, width in pairs if width > 0)


def _numbers(file: Any, tag: str) -> list[float]:
    """Return a tag's numbers. Some machines write a decimal comma."""
    value = file.get(tag)
    if isinstance(value, bytes):  # pydicom could not tell whether it is signed.
        signed = bool(file.get("PixelRepresentation"))
        return [int.from_bytes(value[:2], "little", signed=signed)]
    values = value if isinstance(value, MultiValue) else [value]
    return [float(str(each).replace(",", ".")) for each in values if each not in (None, "")]


def _text(file: Any, tag: str) -> str:
    return str(file.get(tag) or "").strip()


def _age(text: str) -> str:
    """Return the age in years, from DICOM's form such as 045Y or 018M."""
    number, unit = text.rstrip("YMWD"), text[-1:]
    return f"{round(int(number) / _AGE_UNITS.get(unit, 1), 1):g}" if number.isdecimal() else ""
