"""Laying the sections out on pages."""

import io
from collections.abc import Iterator
from pathlib import Path

from reportlab import platypus
from reportlab.lib.pagesizes import A4
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import Flowable

from audit_engine.report import blocks
from audit_engine.report.flowables import Typesetter
from audit_engine.report.sections import all_sections
from audit_engine.report.typeset import MUTED, REGULAR, paragraph, register_fonts
from audit_engine.result import AuditResult

_MARGIN = 48
_WIDTH, _HEIGHT = A4[0] - 2 * _MARGIN, A4[1] - 2 * _MARGIN


class _Bookmark(Flowable):  # type: ignore[misc]  # reportlab has no annotations.
    def __init__(self, title: str) -> None:
        super().__init__()
        self._title = title

    def draw(self) -> None:
        key = str(id(self))
        self.canv.bookmarkHorizontal(key, 0, 0)
        self.canv.addOutlineEntry(self._title, key)


def render_pdf(result: AuditResult, folder: Path) -> bytes:
    """`folder` holds the audit's pictures."""
    register_fonts()
    setter = Typesetter(_WIDTH, folder)
    summary, *rest = all_sections(result)
    first_page = [
        paragraph(result.settings.title, "title"),
        paragraph(f"CueCheck report, {result.created[:10]}", "note"),
        *(flowable for block in summary.blocks for flowable in setter.flowables(block)),
    ]
    # However many cues there are, every verdict stays on page 1.
    fitted = platypus.KeepInFrame(_WIDTH, _HEIGHT, first_page, mode="shrink")
    story: list[Flowable] = [_Bookmark(summary.title), fitted, platypus.PageBreak()]
    for section in rest:
        story += _section(section, setter)

    def footer(canvas: Canvas, _document: object) -> None:
        canvas.setFont(REGULAR, 7)
        canvas.setFillColor(MUTED)
        note = "Synthetic demonstration" if result.synthetic else "Not a clinical validation"
        canvas.drawString(_MARGIN, 28, f"CueCheck {result.version}  ·  {note}")
        canvas.drawRightString(_MARGIN + _WIDTH, 28, f"Page {canvas.getPageNumber()}")

    buffer = io.BytesIO()
    frame = platypus.Frame(_MARGIN, _MARGIN, _WIDTH, _HEIGHT, 0, 0, 0, 0)
    document = platypus.BaseDocTemplate(
        buffer,
        pagesize=A4,
        pageTemplates=[platypus.PageTemplate(frames=[frame], onPage=footer)],
        title=result.settings.title,
        author="",
        subject="",
        creator=f"CueCheck {result.version}",
    )
    document.build(story)
    return buffer.getvalue()


def _section(section: blocks.Section, setter: Typesetter) -> Iterator[Flowable]:
    """A heading stays with what follows it, and a note with what it explains."""
    groups: list[list[Flowable]] = [[_Bookmark(section.title), paragraph(section.title, "section")]]
    held = True
    for block in section.blocks:
        is_note = isinstance(block, blocks.Text) and block.style == "note"
        for flowable in setter.flowables(block):
            if held or is_note:
                groups[-1].append(flowable)
            else:
                groups.append([flowable])
            opens = len(groups) == 1 and isinstance(block, blocks.Text)
            held = isinstance(block, blocks.Heading | blocks.Callout) or opens
    yield from map(platypus.KeepTogether, groups)
