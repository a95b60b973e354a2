"""A PDF's pages as pictures."""

import numpy as np
import pypdfium2

from audit_engine.base.arrays import Pixels


def page_count(pdf: bytes) -> int:
    with pypdfium2.PdfDocument(pdf) as document:
        return len(document)


def page_picture(pdf: bytes, number: int, width: int) -> Pixels:
    """Render one page. PDFium is not thread-safe, so call this from one thread only."""
    with pypdfium2.PdfDocument(pdf) as document:
        page = document[number]
        return np.array(page.render(scale=width / page.get_width()).to_pil().convert("RGB"))
