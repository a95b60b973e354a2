"""Laying the sections out on pages."""

import io
from collections.abc import Iterator, Sequence
from pathlib import Path

from reportlab import platypus
from reportlab.lib.pagesizes import A4, LETTER
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import Flowable

from audit_engine.report import blocks
from audit_engine.report.flowables import Typesetter
from audit_engine.report.fonts import REGULAR, register_fonts
from audit_engine.report.numbers import clipped
from audit_engine.report.sections import all_sections
from audit_engine.report.typeset import MUTED, paragraph
from audit_engine.result import AuditResult

_MARGIN = 48
_PAPERS = {"a4": A4, "letter": LETTER}
_WELL_FILLED = 0.65
_PAGE_COUNT = "page-count"

Group = list[Flowable]
"""Flowables that stay on one page."""


class _Bookmark(Flowable):  # type: ignore[misc]  # reportlab has no annotations.
    def __init__(self, title: str, level: int = 0) -> None:
        super().__init__()
        self._title, self._level = title, level

    def draw(self) -> None:
        key = str(id(self))
        self.canv.bookmarkHorizontal(key, 0, 0)
        self.canv.addOutlineEntry(self._title, key, self._level, closed=True)


class _CountingCanvas(Canvas):  # type: ignore[misc]
    """Each footer refers to a form, which is drawn once the number of pages is known."""

    def save(self) -> None:
        count = self.getPageNumber() - 1
        self.beginForm(_PAGE_COUNT, lowery=-5)
        self.setFont(REGULAR, 7)
        self.setFillColor(MUTED)
        self.drawString(0, 0, f" of {count}")
        self.endForm()
        super().save()


def render_pdf(result: AuditResult, folder: Path) -> bytes:
    """`folder` holds the audit's pictures."""
    register_fonts()
    paper = _PAPERS[result.settings.report.paper]
    width, height = (side - 2 * _MARGIN for side in paper)
    setter = Typesetter(width, folder)
    summary, *rest = all_sections(result)
    auditor = clipped(result.settings.report.auditor, 80)
    first_page = [
        paragraph(result.settings.title, "title"),
        paragraph(
            f"CueCheck report, {result.created[:10]}" + f", by {auditor}" * bool(auditor), "note"
        ),
        *(flowable for block in summary.blocks for flowable in setter.flowables(block)),
    ]
    groups = [group for section in rest for group in _groups(section, setter)]
    story: list[Flowable] = [
        _Bookmark(summary.title),
        platypus.NextPageTemplate("rest"),
        # However many cues there are, every verdict stays on page 1.
        platypus.KeepInFrame(width, height, first_page, mode="shrink"),
        platypus.PageBreak(),
        *map(platypus.KeepTogether, groups),
    ]

    def template(name: str, depth: float) -> platypus.PageTemplate:
        frame = platypus.Frame(_MARGIN, _MARGIN + height - depth, width, depth, 0, 0, 0, 0)
        return platypus.PageTemplate(name, [frame], onPage=footer)

    def footer(canvas: Canvas, _document: object) -> None:
        canvas.saveState()
        canvas.setFont(REGULAR, 7)
        canvas.setFillColor(MUTED)
        note = "Synthetic demonstration" if result.synthetic else "Not a clinical validation"
        canvas.drawString(_MARGIN, 28, f"CueCheck {result.version}  ·  {note}")
        canvas.translate(_MARGIN + width - 20, 28)
        canvas.drawRightString(0, 0, f"Page {canvas.getPageNumber()}")
        canvas.doForm(_PAGE_COUNT)
        canvas.restoreState()

    depth = _even_depth([_height(group, width, height) for group in groups], height)
    buffer = io.BytesIO()
    document = platypus.BaseDocTemplate(
        buffer,
        pagesize=paper,
        pageTemplates=[template("first", height), template("rest", depth)],
        title=result.settings.title,
        author="",
        subject="",
        creator=f"CueCheck {result.version}",
        lang="en-GB",
        initialFontName=REGULAR,
    )
    document.build(story, canvasmaker=_CountingCanvas)
    return buffer.getvalue()


def _groups(section: blocks.Section, setter: Typesetter) -> Iterator[Group]:
    """A heading stays with what follows it, and a note with what it explains."""
    group: Group = [_Bookmark(section.title), paragraph(section.title, "section")]
    held = opening = True
    for block in section.blocks:
        follows = isinstance(block, blocks.Signatures) or (
            isinstance(block, blocks.Text) and block.style == "note"
        )
        for at, flowable in enumerate(setter.flowables(block)):
            if not held and not (follows and at == 0):
                yield group
                group, opening = [], False
            if isinstance(block, blocks.Heading):
                group.append(_Bookmark(block.text, level=1))
            group.append(flowable)
            introduces = opening and isinstance(block, blocks.Text)
            held = introduces or isinstance(block, blocks.Heading | blocks.Callout)
    yield group


def _height(group: Group, width: float, room: float) -> float:
    total = after = 0.0
    for flowable in group:
        total += max(after, flowable.getSpaceBefore()) + flowable.wrap(width, room)[1]
        after = flowable.getSpaceAfter()
    return total + after


def _even_depth(heights: Sequence[float], full: float) -> float:
    """How deep to fill the pages, so that the last is not left nearly empty."""

    def emptiest(depth: float) -> float:
        pages = [0.0]
        for height in heights:
            if pages[-1] and pages[-1] + height > depth:
                pages.append(0.0)
            pages[-1] += height
            while pages[-1] > depth:
                pages[-1:] = [depth, pages[-1] - depth]
        return min(_WELL_FILLED, min(pages) / full)

    return max((full * share / 100 for share in range(100, 74, -1)), key=emptiest)
