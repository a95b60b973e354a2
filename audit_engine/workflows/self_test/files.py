"""Checking the disk, the decoders, and the two networks that look at images."""

import io
import zipfile
from importlib import resources
from pathlib import Path

import numpy as np
import pydicom
from PIL import Image, ImageDraw, ImageFont
from pydicom import uid

from audit_engine.base.files import write_atomically
from audit_engine.cues.text import read_lines
from audit_engine.data.decoding import decode, read_image
from audit_engine.data.image import encode_png
from audit_engine.data.table import read_rows
from audit_engine.inference.cache import Cache
from audit_engine.models.dinov2 import Backbone
from audit_engine.workflows.self_test import expect

_RAMP = np.arange(4096, dtype=np.uint16).reshape(64, 64)
_COLOURS = np.dstack([_RAMP // 16, _RAMP.T // 16, 255 - _RAMP // 16]).astype(np.uint8)
_ROWS = [["image", "label"], ["a.png", "mélanome"]]


def long_paths(folder: Path) -> None:
    file = folder.joinpath(*["long name " * 9 + "end"] * 3, "image.png")
    for pixels in (255 - _COLOURS, _COLOURS):
        write_atomically(file, encode_png(pixels))
    expect(np.array_equal(decode(file), _COLOURS), "A file was read back changed.")


def cache(_folder: Path) -> None:
    with Cache() as kept:
        kept.put(b"self-test", b"kept")
    with Cache() as kept:
        expect(kept.get([b"self-test"]), f"It keeps nothing: {kept.trouble}.")


def pictures(folder: Path) -> None:
    for suffix, error in (("png", 0), ("tif", 0), ("bmp", 0), ("jpg", 3), ("webp", 3)):
        Image.fromarray(_COLOURS).save(file := folder / f"image.{suffix}", quality=95 * bool(error))
        difference = np.abs(decode(file).astype(int) - _COLOURS).mean()
        expect(difference <= error, f"A .{suffix} image was read wrongly.")
    Image.fromarray(_RAMP).save(file := folder / "deep.png")
    expect(np.array_equal(read_image(file).values[..., 0], _RAMP), "16 bits were read wrongly.")


def dicom(folder: Path) -> None:
    for syntax in (None, uid.RLELossless, uid.JPEGLSLossless, uid.JPEG2000Lossless):
        made = pydicom.Dataset()
        made.SOPClassUID = uid.SecondaryCaptureImageStorage
        made.set_pixel_data(_RAMP, "MONOCHROME2", 12)
        if syntax:
            made.compress(syntax)
        made.save_as(file := folder / "image.dcm", enforce_file_format=True)
        is_same = np.array_equal(read_image(file).values[..., 0], _RAMP)
        expect(is_same, f"{made.file_meta.TransferSyntaxUID.name} was read wrongly.")
    # pydicom writes neither kind of JPEG, but comes with colour bars in both. The top one is red.
    examples = Path(str(resources.files("pydicom.data")), "test_files")
    for kind, name in (("Lossy", "SC_rgb_jpeg_dcmtk.dcm"), ("Lossless", "SC_rgb_jpeg_gdcm.dcm")):
        is_red = np.allclose(decode(examples / name)[4, 50], (255, 0, 0), atol=5)
        expect(is_red, f"{kind} JPEG was read wrongly.")


def tables(folder: Path) -> None:
    written = "\r\n".join(map(";".join, _ROWS)).encode("utf-8-sig")
    for name, content in (("table.csv", written), ("table.xlsx", _workbook())):
        write_atomically(folder / name, content)
        expect(read_rows(folder / name, "table") == _ROWS, f"{name} was read wrongly.")


def text(_folder: Path) -> None:
    image = Image.new("RGB", (320, 240))
    ImageDraw.Draw(image).text((20, 20), "PORTABLE", "white", ImageFont.load_default(28))
    found = [line.says for line in read_lines(np.asarray(image))]
    expect(found == ["PORTABLE"], f"PORTABLE was read as {found}.")


def finder(_folder: Path) -> None:
    """Stripes must be described as more like other stripes than like a blank."""
    pixels = np.full((392, 392, 3), 128, np.uint8)
    pixels[::4, :196] = 0
    patches = Backbone().describe(pixels)
    stripes, other_stripes, blank = patches[6, 6], patches[20, 6], patches[6, 20]
    distances = [np.linalg.norm(stripes - each) for each in (other_stripes, blank)]
    expect(distances[0] < distances[1], "It cannot tell stripes from a blank.")


def _workbook() -> bytes:
    """Return the rows in the least that a reader of .xlsx needs."""
    cells = ("".join(f'<c t="inlineStr"><is><t>{c}</t></is></c>' for c in row) for row in _ROWS)
    rows = "".join(f"<row>{each}</row>" for each in cells)
    link = '<Relationships><Relationship Id="a" Type="{}" Target="{}"/></Relationships>'
    kinds = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    parts = {
        "_rels/.rels": link.format(f"{kinds}/officeDocument", "xl/workbook.xml"),
        "xl/workbook.xml": '<workbook><sheets><sheet name="a" r:id="a"/></sheets></workbook>',
        "xl/_rels/workbook.xml.rels": link.format(f"{kinds}/worksheet", "worksheets/a.xml"),
        "xl/worksheets/a.xml": f"<worksheet><sheetData>{rows}</sheetData></worksheet>",
    }
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, part in parts.items():
            archive.writestr(name, part)
    return content.getvalue()
