"""The images behind a figure."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QSize
from PySide6.QtWidgets import QWidget

from audit_engine.data.image_set import ImageSet
from audit_engine.report.blocks import Link
from audit_engine.report.numbers import counted, per_hundred
from audit_engine.schema.predictions import Prediction, read_predictions

from ..state.background import in_background
from .basic import label
from .dialogs import Dialog
from .notice import Notice
from .thumbnails import Thumbnails, Tile


class ImagesBehind(Dialog):
    def __init__(
        self,
        parent: QWidget,
        link: Link,
        run: Path,
        dataset: ImageSet,
        classes: tuple[str, ...],
        open_image: Callable[[list[str], str], None] | None,
    ) -> None:
        words = [link.title, link.label and f"truly {link.label}"]
        words.append(link.predicted and f"answered {link.predicted}")
        super().__init__(parent, ", ".join(filter(None, words)), QSize(920, 600))
        self._dataset, self._classes, self._open_image = dataset, classes, open_image
        self.rows: list[Prediction] = []
        self._summary, notice = label("Loading…", "muted"), Notice()
        self._grid = Thumbnails(QSize(160, 120), 2, self._tile)
        self._grid.activated.connect(lambda index: self._open(index.row()))
        self.present(self._summary, notice, self._grid, confirm="Close", cancel=None)
        in_background(self, "report", lambda: _matching(run, link), self._show, notice.fail)

    def _show(self, rows: list[Prediction]) -> None:
        self.rows = [row for row in rows if not row.reused]
        estimated, rows = len(rows) - len(self.rows), self.rows
        text = f"{counted(len(rows), 'image')}, wrong answers first."
        if estimated:
            text += f" The figure also counts {estimated:,} that were estimated and not edited."
        if any(row.edited for row in rows):
            text += " Pictures are shown untouched; “edited” means that the answer is for the edit."
        self._summary.setText(text + (" Double-click one to open it." if self._open_image else ""))
        self._grid.show_images(
            self._dataset.folder, [row.image for row in rows], self._dataset.reading
        )

    def _tile(self, at: int) -> Tile:
        row = self.rows[at]
        score = per_hundred(row.scores[self._classes.index(row.predicted)])
        edited = ", edited" * row.edited
        return Tile(f"Truly {row.label}{edited}\nModel: {row.predicted}, {score}%")

    def _open(self, at: int) -> None:
        if self._open_image:
            self.accept()
            self._open_image(
                list(dict.fromkeys(row.image for row in self.rows)), self.rows[at].image
            )


def _matching(run: Path, link: Link) -> list[Prediction]:
    rows = [
        row
        for row in read_predictions(run)
        if link.key in row.counts_in
        and link.label in (None, row.label)
        and link.predicted in (None, row.predicted)
    ]
    return sorted(rows, key=lambda row: row.predicted == row.label)
