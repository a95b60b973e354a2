"""The pictures that a PDF prints: which they are, and each with its text covered."""

import io
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from PIL import Image, ImageDraw

from audit_engine.base.errors import InputError
from audit_engine.base.files import read_bytes
from audit_engine.report.blocks import Headline, Picture, Pictures, Section
from audit_engine.report.brief import brief_sections
from audit_engine.report.overall import conclusion
from audit_engine.report.sections import annex_sections
from audit_engine.schema import AuditResult

PictureSource = Path | Mapping[str, bytes]
"""An audit's folder, or its pictures by path."""

_COVER = (112, 120, 128)


def pictures_in(sections: Iterable[Section]) -> Iterator[Picture]:
    for block in (block for section in sections for block in section.blocks):
        shown = block.pictures if isinstance(block, Headline) else block
        yield from shown.pictures if isinstance(shown, Pictures) else ()


def printable(result: AuditResult) -> list[Picture]:
    """Return every picture that the PDF could print, whichever cases are withheld."""
    result = result.printed_as(
        "", result.settings.report.changed(pictures=True, hidden_pictures=())
    )
    change = conclusion(result).change
    stand_ins = (
        Picture(path, "", case.image)
        for case in (change.examples if change else ())
        for path in (case.before, case.after)
    )
    return list({p.path: p for p in (*stand_ins, *pictures_in(annex_sections(result)))}.values())


def printed(result: AuditResult, source: PictureSource, *, brief: bool) -> list[Picture]:
    """Return the pictures that the PDF does print."""
    result = without_unready(result, source)
    return list(pictures_in([*brief_sections(result), *([] if brief else annex_sections(result))]))


def unsearched(result: AuditResult, source: PictureSource) -> list[str]:
    """Return the pictures in which text has yet to be sought."""
    paths = dict.fromkeys(each.drawn_over or each.path for each in printable(result))
    return [path for path in paths if path not in result.text_boxes and is_there(source, path)]


def without_unready(result: AuditResult, source: PictureSource) -> AuditResult:
    """Withhold each case with a picture that is missing, or whose text could not be covered."""
    options = result.settings.report
    unready = (
        each.image
        for each in printable(result)
        if not is_there(source, each.path)
        or (options.cover_text and (each.drawn_over or each.path) not in result.text_boxes)
    )
    hidden = (*options.hidden_pictures, *filter(None, unready))
    return result.printed_as(result.settings.title, options.changed(hidden_pictures=hidden))


def as_printed(picture: Picture, result: AuditResult, source: PictureSource) -> bytes:
    """Return the picture's file. Covered pixels are replaced, so nothing lies under a cover."""
    content = read_picture(source, picture.path)
    image = opened(picture.path, content)
    boxes = result.text_boxes.get(picture.drawn_over or picture.path)
    if not (boxes and result.settings.report.cover_text):
        return content
    for box in boxes:
        corners = [share * side for share, side in zip(box, image.size * 2, strict=True)]
        ImageDraw.Draw(image).rectangle(corners, _COVER)
    image.save(covered := io.BytesIO(), "JPEG", quality=90)
    return covered.getvalue()


def is_there(source: PictureSource, path: str) -> bool:
    return (source / path).is_file() if isinstance(source, Path) else path in source


def read_picture(source: PictureSource, path: str) -> bytes:
    return read_bytes(source / path, "picture") if isinstance(source, Path) else source[path]


def opened(path: str, content: bytes) -> Image.Image:
    try:
        return Image.open(io.BytesIO(content)).convert("RGB")
    except OSError as error:
        raise InputError(
            f"The audit's picture {path} is damaged.", "Run the audit again, or print no pictures."
        ) from error
