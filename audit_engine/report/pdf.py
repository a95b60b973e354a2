"""Laying the sections out on pages."""

import io
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from reportlab import platypus
from reportlab.lib.pagesizes import A4, LETTER
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import Flowable

from audit_engine.base.files import read_bytes
from audit_engine.report import blocks
from audit_engine.report.abbreviation import abbreviated
from audit_engine.report.comparison import comparison_sections
from audit_engine.report.flowables import Typesetter
from audit_engine.report.fonts import REGULAR, register_fonts
from audit_engine.report.numbers import clipped
from audit_engine.report.pagination import Group, OnePage, even_depth
from audit_engine.report.repair import plan_sections, repair_sections
from audit_engine.report.sections import all_sections
from audit_engine.report.typeset import MUTED, paragraph
from audit_engine.schema import AuditResult, Comparison, DataFix, Repair
from audit_engine.schema.settings import ReportOptions

_MARGIN = 48
_PAPERS = {"a4": A4, "letter": LETTER}
_PAGE_COUNT = "page-count"

PictureSource = Path | Mapping[str, bytes]


class _Bookmark(Flowable):  # type: ignore[misc]  # reportlab has no annotations.
    def __init__(self, title: str, level: int = 0) -> None:
        super().__init__()
        self._title, self._level, self.spaceBefore = title, level, 8 if level else 16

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


@dataclass(frozen=True)
class _Document:
    title: str
    created: str
    version: str
    synthetic: bool
    options: ReportOptions
    sections: Sequence[blocks.Section]
    """The first is the summary, which has page 1 to itself."""


def render_pdf(result: AuditResult, pictures: PictureSource) -> bytes:
    """Return the audit's report. `pictures` is its saved folder, or their content by path."""
    result, names = abbreviated(result)
    about = (result.settings.title, result.created, result.version, result.synthetic)
    return _typeset(
        _Document(*about, result.settings.report, all_sections(result, names)), pictures
    )


def render_comparison(comparison: Comparison, options: ReportOptions) -> bytes:
    about = (comparison.title, comparison.created, comparison.version, comparison.synthetic)
    return _typeset(_Document(*about, options, comparison_sections(comparison)), {})


def render_repair(repair: Repair, options: ReportOptions) -> bytes:
    about = (repair.title, repair.created, repair.version, repair.data.synthetic)
    return _typeset(_Document(*about, options, repair_sections(repair)), {})


def render_data_fix(fix: DataFix, options: ReportOptions) -> bytes:
    about = ("Fixing the training data", fix.created, fix.version, fix.synthetic)
    return _typeset(_Document(*about, options, plan_sections(fix)), {})


def _typeset(report: _Document, pictures: PictureSource) -> bytes:
    def read_picture(path: str) -> bytes:
        return (
            read_bytes(pictures / path, "picture") if isinstance(pictures, Path) else pictures[path]
        )

    register_fonts()
    paper = _PAPERS[report.options.paper]
    width, height = (side - 2 * _MARGIN for side in paper)
    summary, *rest = report.sections
    setter = Typesetter(width, read_picture)
    groups = [group for section in rest for group in _groups(section, setter)]

    def first_page(width: float) -> Group:
        title, auditor = report.title, clipped(report.options.auditor, 80)
        return [
            paragraph(title, "title" if len(title) < 90 else "section"),
            paragraph(
                f"CueCheck report, {report.created[:10]}" + (f", by {auditor}" if auditor else ""),
                "note",
            ),
            *(
                f
                for block in summary.blocks
                for f in Typesetter(width, read_picture).flowables(block)
            ),
        ]

    story: list[Flowable] = [
        _Bookmark(summary.title),
        platypus.NextPageTemplate("rest"),
        # However many cues there are, every verdict stays on page 1.
        OnePage(first_page, width, height),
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
        note = "Synthetic demonstration" if report.synthetic else "Not a clinical validation"
        canvas.drawString(_MARGIN, 28, f"CueCheck {report.version}  ·  {note}")
        canvas.translate(_MARGIN + width - 20, 28)
        canvas.drawRightString(0, 0, f"Page {canvas.getPageNumber()}")
        canvas.doForm(_PAGE_COUNT)
        canvas.restoreState()

    depth = even_depth(groups, width, height)
    buffer = io.BytesIO()
    document = platypus.BaseDocTemplate(
        buffer,
        pagesize=paper,
        pageTemplates=[template("first", height), template("rest", depth)],
        title=report.title,
        author="",
        subject="",
        creator=f"CueCheck {report.version}",
        lang="en-GB",
        initialFontName=REGULAR,
    )
    document.build(story, canvasmaker=_CountingCanvas)
    return buffer.getvalue()


def _groups(section: blocks.Section, setter: Typesetter) -> Iterator[Group]:
    """Yield the flowables in groups that stay on one page.

    A heading stays with what follows it, a note with what it explains, and signatures with what
    they sign.
    """
    group: Group = [_Bookmark(section.title), paragraph(section.title, "section")]
    held = opening = True
    signed = any(isinstance(block, blocks.Signatures) for block in section.blocks)
    for block in section.blocks:
        is_note = isinstance(block, blocks.Text) and block.style == "note"
        for flowable in setter.flowables(block):
            if not (held or is_note or signed):
                yield group
                group, opening = [], False
            if isinstance(block, blocks.Heading):
                group.append(_Bookmark(block.text, level=1))
            group.append(flowable)
            introduces = opening and isinstance(block, blocks.Text)
            held = introduces or isinstance(block, blocks.Heading | blocks.Callout)
    yield group
