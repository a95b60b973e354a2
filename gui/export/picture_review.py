"""Choosing which patients' pictures the report may show."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtGui import QImage
from PySide6.QtWidgets import QCheckBox, QGridLayout, QWidget

from audit_engine.report.cases import AVERAGE_MAPS, Cases
from audit_engine.schema import AuditResult
from audit_engine.schema.settings import ReportOptions

from ..widgets.basic import STRETCH, column, label, scrolling, tooltip
from ..widgets.picture import PictureView


class PictureReview(QWidget):
    def __init__(self, result: AuditResult, folder: Path, edited: Callable[[], None]) -> None:
        super().__init__()
        options, cases = result.settings.report, Cases(result)
        self._any = QCheckBox("Include pictures")
        self._any.setChecked(options.pictures)
        self._names = QCheckBox("Print file names, which may identify patients")
        self._names.setChecked(options.file_names)
        self._boxes: dict[str, QCheckBox] = {}
        entries = column(spacing=6)
        for image, paths in cases.pictures.items():
            is_case = image != AVERAGE_MAPS
            box = QCheckBox(
                f"Case {cases.numbers[image]}"
                if is_case
                else "Average maps, unless a case is withheld"
            )
            box.setChecked(image not in options.hidden_pictures)
            box.setToolTip(tooltip(image) if is_case else "")
            self._boxes[image] = box
            grid = QGridLayout()
            for at, path in enumerate(paths):
                picture = QImage(str(folder / path))
                view = label("Missing") if picture.isNull() else PictureView(picture, 200)
                grid.addWidget(view, *divmod(at, 2))
            entries.addLayout(column(box, grid, spacing=4))
        listing = scrolling(column(entries, STRETCH))
        listing.setEnabled(options.pictures)
        self._any.toggled.connect(listing.setEnabled)
        for box in (self._any, self._names, *self._boxes.values()):
            box.clicked.connect(lambda: edited())
        advice = "Text burnt into an image can identify a patient. Untick any case that shows some."
        self.setLayout(column(label(advice), self._any, self._names, listing))

    def applied_to(self, options: ReportOptions) -> ReportOptions:
        """Return the options with the chosen pictures hidden.

        An image that was hidden in an earlier run stays hidden, should it come up again.
        """
        earlier = [image for image in options.hidden_pictures if image not in self._boxes]
        hidden = [image for image, box in self._boxes.items() if not box.isChecked()]
        return options.changed(
            pictures=self._any.isChecked(),
            file_names=self._names.isChecked(),
            hidden_pictures=(*earlier, *hidden),
        )
