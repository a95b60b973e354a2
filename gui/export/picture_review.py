"""Choosing which patients' pictures the report may show, and confirming each before it is saved."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from PySide6.QtGui import QImage
from PySide6.QtWidgets import QCheckBox, QGridLayout, QWidget

from audit_engine.report.blocks import Picture
from audit_engine.report.cases import Cases
from audit_engine.report.print_warnings import about_covering
from audit_engine.schema import AuditResult
from audit_engine.schema.settings import ReportOptions

from ..widgets.basic import STRETCH, button, clear, column, label, scrolling, tooltip
from ..widgets.dialogs import Dialog
from ..widgets.picture import PictureView

_NO_TEXT = "CueCheck has covered no text here, but it can miss some."


@dataclass(frozen=True)
class PicturedCase:
    image: str
    title: str
    pictures: dict[str, QImage]
    """As they would print, by their paths."""
    has_text: bool


def pictured_cases(result: AuditResult, run: Path, *, brief: bool | None) -> list[PicturedCase]:
    """Return the cases in the brief or the full report, or with None, all that could be."""
    from audit_engine.report import pictures  # Brings matplotlib, which is slow.

    found: Iterable[Picture]
    if brief is None:
        found = (each for each in pictures.printable(result) if pictures.is_there(run, each.path))
    else:
        found = pictures.printed(result, run, brief=brief)
    cases, numbers = dict[str, PicturedCase](), Cases(result).numbers
    for picture in found:
        if image := picture.image:
            title, has_text = f"Case {numbers[image]}", bool(result.text_boxes.get(picture.path))
            case = cases.setdefault(image, PicturedCase(image, title, {}, has_text))
            case.pictures[picture.path] = QImage.fromData(pictures.as_printed(picture, result, run))
    return list(cases.values())


class PictureReview(QWidget):
    def __init__(self, options: ReportOptions, edited: Callable[[], None]) -> None:
        super().__init__()
        self._edited = edited
        # An image that was hidden in an earlier run stays hidden, should it come up again.
        self._hidden = dict.fromkeys(options.hidden_pictures)
        self._any = QCheckBox("Include pictures")
        self._cover = QCheckBox("Cover the text that is found in them")
        self._names = QCheckBox("Print file names, which may identify patients")
        boxes = {self._any: options.pictures, self._cover: options.cover_text}
        for box, ticked in {**boxes, self._names: options.file_names}.items():
            box.setChecked(ticked)
            box.clicked.connect(lambda: edited())
        self._boxes: dict[str, QCheckBox] = {}
        self._entries = column(spacing=6)
        listing = scrolling(column(self._entries, STRETCH))
        listing.setEnabled(options.pictures)
        self._any.toggled.connect(listing.setEnabled)
        advice = "Burnt-in text can name a patient, and the search for it can miss some."
        self.setLayout(column(label(advice), self._any, self._cover, self._names, listing))

    def show_cases(self, cases: list[PicturedCase]) -> None:
        clear(self._entries)
        self._boxes = {case.image: QCheckBox(case.title) for case in cases}
        for case in cases:
            box = self._boxes[case.image]
            box.setChecked(case.image not in self._hidden)
            box.setToolTip(tooltip(case.image))
            box.clicked.connect(lambda ticked, image=case.image: self.withhold(image, not ticked))
            self._entries.addLayout(column(box, _grid(case, 200), spacing=4))

    def withhold(self, image: str, withheld: bool) -> None:
        if withheld:
            self._hidden[image] = None
        else:
            self._hidden.pop(image, None)
        if box := self._boxes.get(image):
            box.setChecked(not withheld)
        self._edited()

    def applied_to(self, options: ReportOptions) -> ReportOptions:
        return options.changed(
            pictures=self._any.isChecked(),
            cover_text=self._cover.isChecked(),
            file_names=self._names.isChecked(),
            hidden_pictures=tuple(self._hidden),
        )


def ask_about(
    parent: QWidget,
    case: PicturedCase,
    left: int,
    options: ReportOptions,
    then: Callable[[bool], None],
) -> None:
    """Show one case large. `then` hears whether to print it, and nothing if the user cancels."""

    def leave_out() -> None:
        dialog.reject()
        then(False)

    more = f" ({left} more after this)" if left else ""
    dialog = Dialog(parent, f"Can you read a name or id in {case.title}?{more}")
    dialog.setMinimumWidth(930)
    dialog.accepted.connect(lambda: then(True))
    approve = dialog.present(
        _grid(case, 448, 440 if len(case.pictures) < 3 else 230),
        label(about_covering(options) if case.has_text else _NO_TEXT, "muted"),
        other=button("Yes, leave it out", leave_out),
        confirm="No, print it",
    )
    approve.setDefault(False)  # A stray Enter must not approve a picture unseen.


def _grid(case: PicturedCase, widest: int, tallest: int = 10**6) -> QGridLayout:
    grid = QGridLayout()
    for at, picture in enumerate(case.pictures.values()):
        grid.addWidget(PictureView(picture, widest, tallest), *divmod(at, 2))
    return grid
