"""python -m benchmarks.briefs SHARED --out DIR [NAME ...]: audit, print, and count.

SHARED holds `cases` and `data`. The names are sought with RapidOCR at three sizes, and with
Tesseract where that is installed.
"""

import argparse
import difflib
import io
import re
import shutil
import subprocess
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import Image
from pypdf import PdfReader

from audit_engine import Settings, audit
from audit_engine.analyses.pictures import as_jpeg, displayed
from audit_engine.cues import text
from audit_engine.report.preview import page_picture
from audit_engine.workflows.cover_text import text_boxes
from benchmarks.briefs import material
from benchmarks.briefs.words import OWN_WORDS


def read_at_sizes(picture: Image.Image, sizes: Sequence[int]) -> Iterator[str]:
    for large in (picture.resize((picture.width * n, picture.height * n)) for n in sizes):
        yield from getattr(text._reader()(np.asarray(large)), "txts", None) or ()
        if shutil.which("tesseract"):
            large.save(content := io.BytesIO(), "PNG")
            command = ["tesseract", "-", "-", "--psm", "11"]
            read = subprocess.run(
                command, input=content.getvalue(), capture_output=True, check=True
            )
            yield read.stdout.decode()


def read_pdf(pdf: Path) -> Iterator[str]:
    """Yield what OCR reads on each page that has pictures, and in each as it is embedded."""
    for number, page in enumerate(PdfReader(pdf).pages):
        if page.images:
            sheet = Image.fromarray(page_picture(pdf.read_bytes(), number, 2000))
            yield from read_at_sizes(sheet, (1,))
        for each in page.images:
            yield from read_at_sizes(each.image.convert("RGB"), (1, 2, 3))


def names_among(lines: Iterable[str]) -> list[str]:
    parts = [word.lower() for name in material.NAMES for word in re.findall(r"\w{5,}", name)]
    words = (word.lower() for line in lines for word in re.findall(r"\w{5,}", line))
    return [
        w
        for w in words
        if difflib.get_close_matches(w, parts, 1, 0.8) or any(p in w for p in parts)
    ]


def single_pictures(folder: Path) -> str:
    """Cover the text in many pictures, not only a report's few, and count the names still read."""
    files, read = sorted(folder.iterdir())[2::5], Counter[str]()
    for file in files:
        pixels = np.asarray(Image.open(file).convert("RGB"))
        picture = Image.open(io.BytesIO(as_jpeg(displayed(pixels))))
        read["uncovered"] += bool(names_among(read_at_sizes(picture, (2,))))
        for box in (*text_boxes(pixels, 1), *text_boxes(np.asarray(picture), 1.5)):
            picture.paste("grey", [round(n) for n in np.array(box) * (picture.size * 2)])
        read["covered"] += bool(names_among(read_at_sizes(picture, (1, 2))))
    return (
        f"a name is read in {read['covered']} of {len(files)}, and in {read['uncovered']} uncovered"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("names", nargs="*", default=list(material.AUDITS))
    given = parser.parse_intermixed_args()
    for name in given.names:
        arguments = material.AUDITS[name](given.shared, given.out / "material" / name)
        settings = Settings(labels=arguments.pop("label_rules", {}))
        audit(**arguments, settings=settings, out=given.out / name)
        pdf = given.out / name / "report.pdf"
        pages = [page.extract_text() for page in PdfReader(pdf).pages]
        print(
            f"{name}: {len(pages[0].split())} words on page 1, {len(pages)} pages, "
            f"the method's words in the brief: {OWN_WORDS.findall(pages[0] + pages[1])}",
            flush=True,
        )
        if name == "names":
            print(f"  Names read in the PDF: {names_among(read_pdf(pdf))}")
            print(f"  In single pictures, {single_pictures(arguments['data'])}")


if __name__ == "__main__":
    main()
