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
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image
from pypdf import PdfReader

from audit_engine import Settings, audit
from audit_engine.cues import text
from audit_engine.report.preview import page_picture
from benchmarks.briefs import material
from benchmarks.briefs.words import OWN_WORDS


def readings(pdf: Path) -> Iterator[str]:
    """Yield what OCR reads on each page, and in each picture as it is embedded."""
    pages = PdfReader(pdf).pages
    pictures = [each.image.convert("RGB") for page in pages for each in page.images]
    sheets = [page_picture(pdf.read_bytes(), at, 2000) for at, p in enumerate(pages) if p.images]
    enlarged = [p.resize((p.width * n, p.height * n)) for p in pictures for n in (1, 2, 3)]
    for picture in (*map(Image.fromarray, sheets), *enlarged):
        yield from getattr(text._reader()(np.asarray(picture)), "txts", None) or ()
        if shutil.which("tesseract"):
            picture.save(content := io.BytesIO(), "PNG")
            command = ["tesseract", "-", "-", "--psm", "11"]
            read = subprocess.run(
                command, input=content.getvalue(), capture_output=True, check=True
            )
            yield read.stdout.decode()


def names_in(pdf: Path) -> list[str]:
    parts = [word.lower() for name in material.NAMES for word in re.findall(r"\w{5,}", name)]
    words = (word.lower() for line in readings(pdf) for word in re.findall(r"\w{5,}", line))
    return [
        w
        for w in words
        if difflib.get_close_matches(w, parts, 1, 0.8) or any(p in w for p in parts)
    ]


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
            f"the method's words in the brief: {OWN_WORDS.findall(pages[0] + pages[1])}"
            + (f", names read: {names_in(pdf)}" if name == "names" else ""),
            flush=True,
        )


main()
