"""Laying the sections out on pages."""

import io
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from reportlab import platypus
from reportlab.lib.pagesizes import A4, LETTER
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import Flowable

from audit_engine.report import blocks
from audit_engine.report.abbreviation import abbreviated
from audit_engine.report.brief import brief_sections
from audit_engine.report.brief.first_page import TITLE_WORDS
from audit_engine.report.comparison import comparison_sections
from audit_engine.report.flowables import Typesetter
from audit_engine.report.fonts import REGULAR, register_fonts
from audit_engine.report.numbers import clipped
from audit_engine.report.pagination import Group, OnePage, even_depth
from audit_engine.report.pictures import PictureSource, as_printed, without_unready
from audit_engine.report.repair import plan_sections, repair_sections
from audit_engine.report.sections import annex_sections
from audit_engine.report.typeset import MUTED, paragraph
from audit_engine.schema import AuditResult, Comparison, DataFix, Repair
from audit_engine.schema.settings import ReportOptions

_MARGIN = 48
_PAPERS = {"a4": A4, "letter": LETTER}
_PAGE_COUNT = "page-count"
_BRIEF_SCALES = (1.22, 1.16)
_MOST_PAGES, _ANNEX_SCALES = 8, (1, 0.94, 0.88)
"""If the report on one cue runs to more pages, its annex is set a little smaller."""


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
    is_audit: bool = False
    """The first two are then the brief's pages, and the rest are the annex."""


def render_pdf(result: AuditResult, source: PictureSource, *, brief: bool = False) -> bytes:
    """Return the audit's report, or only the `brief` that opens it."""
    result, names = abbreviated(without_unready(result, source))
    sections = brief_sections(result) + ([] if brief else _annex(annex_sections(result), names))
    title = clipped(result.settings.title, 90, words=TITLE_WORDS)
    about = (title, result.created, result.version, result.synthetic)
    report = _Document(*about, result.settings.report, sections, is_audit=True)
    for scale in _ANNEX_SCALES:
        pdf, pages = _typeset(report, lambda picture: as_printed(picture, result, source), scale)
        if pages <= _MOST_PAGES or result.cues[1:]:
            break
    return pdf


def render_comparison(comparison: Comparison, options: ReportOptions) -> bytes:
    about = (comparison.title, comparison.created, comparison.version, comparison.synthetic)
    return _typeset(_Document(*about, options, comparison_sections(comparison)))[0]


def render_repair(repair: Repair, options: ReportOptions) -> bytes:
    about = (repair.title, repair.created, repair.version, repair.data.synthetic)
    return _typeset(_Document(*about, options, repair_sections(repair)))[0]


def render_data_fix(fix: DataFix, options: ReportOptions) -> bytes:
    about = ("Fixing the training data", fix.created, fix.version, fix.synthetic)
    return _typeset(_Document(*about, options, plan_sections(fix)))[0]


def _annex(
    sections: Sequence[blocks.Section], names: Sequence[blocks.Section]
) -> list[blocks.Section]:
    """Return the sections to print. Those that found nothing share one, before the method."""
    printed = [each for each in sections if each.blocks]
    lines = [blocks.Text(each.one_line, "bullet") for each in sections if each.one_line]
    quiet = [blocks.Section("Checks with nothing to report", lines)] if lines else []
    place = next(at for at, each in enumerate(printed) if each.title == "Method")
    return [*printed[:place], *quiet, *names, *printed[place:]]


def _no_picture(picture: blocks.Picture) -> bytes:
    raise ValueError(f"Only an audit's report prints pictures, and not {picture.path}.")


def _typeset(
    report: _Document,
    read_picture: Callable[[blocks.Picture], bytes] = _no_picture,
    rest_scale: float = 1,
) -> tuple[bytes, int]:
    """Return the PDF, and how many pages it has."""
    register_fonts()
    paper = _PAPERS[report.options.paper]
    width, height = (side - 2 * _MARGIN for side in paper)
    scales = _BRIEF_SCALES if report.is_audit else (1,)
    pages, rest = report.sections[: len(scales)], report.sections[len(scales) :]
    setter = Typesetter(width / rest_scale, read_picture)
    groups = [group for section in rest for group in _groups(section, setter)]
    if groups and report.is_audit:
        groups[0][1:1] = [paragraph("Annex, for a statistician", "title", spaceAfter=8)]

    def page(section: blocks.Section, width: float) -> Group:
        title, auditor = report.title, clipped(report.options.auditor, 80)
        if section is not pages[0]:
            heading = [paragraph(section.title, "section")]
        else:
            heading = [paragraph(title, "title" if len(title) < 90 else "section", spaceAfter=3)]
        if not report.is_audit:
            byline = f"CueCheck report, {report.created[:10]}" + f", by {auditor}" * bool(auditor)
            heading.append(paragraph(byline, "note"))
        flowables = map(Typesetter(width, read_picture).flowables, section.blocks)
        return [*heading, *itertools.chain.from_iterable(flowables)]

    story: list[Flowable] = []
    for section, scale in zip(pages, scales, strict=True):
        story += [platypus.PageBreak()] * bool(story)
        story += [_Bookmark(section.title), OnePage(partial(page, section), width, height, scale)]
    if groups:
        story += [platypus.NextPageTemplate("rest"), platypus.PageBreak()]
        story += map(platypus.KeepTogether, groups)

    def template(name: str, depth: float, scale: float) -> platypus.PageTemplate:
        def begin(canvas: Canvas, _document: object) -> None:
            footer(canvas)
            canvas.scale(scale, scale)

        left, bottom = _MARGIN / scale, (_MARGIN + height) / scale - depth
        frame = platypus.Frame(left, bottom, width / scale, depth, 0, 0, 0, 0)
        return platypus.PageTemplate(name, [frame], onPage=begin)

    def footer(canvas: Canvas) -> None:
        canvas.saveState()
        canvas.setFont(REGULAR, 7)
        canvas.setFillColor(MUTED)
        note = "Synthetic demonstration" if report.synthetic else "Not a clinical validation"
        canvas.drawString(_MARGIN, 28, f"CueCheck {report.version}  ·  {note}")
        canvas.translate(_MARGIN + width - 20, 28)
        canvas.drawRightString(0, 0, f"Page {canvas.getPageNumber()}")
        canvas.doForm(_PAGE_COUNT)
        canvas.restoreState()

    depth = even_depth(groups, width / rest_scale, height / rest_scale)
    buffer = io.BytesIO()
    document = platypus.BaseDocTemplate(
        buffer,
        pagesize=paper,
        pageTemplates=[template("first", height, 1), template("rest", depth, rest_scale)],
        title=report.title,
        author="",
        subject="",
        creator=f"CueCheck {report.version}",
        lang="en-GB",
        initialFontName=REGULAR,
    )
    document.build(story, canvasmaker=_CountingCanvas)
    return buffer.getvalue(), document.page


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
