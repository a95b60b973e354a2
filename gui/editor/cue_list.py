"""The project's cues: choosing, adding, renaming and deleting them."""

from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtGui import QColor, QIcon, QPixmap
from PySide6.QtWidgets import QLineEdit, QListWidget, QListWidgetItem, QRadioButton, QWidget

from audit_engine.base.names import numbered_names, plain
from audit_engine.schema.project import CueEntry, CueKind

from ..state.marks import Marks
from ..state.session import Session
from ..widgets.basic import STRETCH, Item, button, column, label, row, tooltip
from ..widgets.dialogs import Dialog
from ..widgets.notice import Notice


@dataclass(frozen=True)
class _Kind:
    title: str
    help: str


_KINDS: dict[CueKind, _Kind] = {
    "per_image": _Kind(
        "It is in some images, or moves about",
        "A ruler, an ink mark, a side marker. You paint it image by image.",
    ),
    "fixed": _Kind(
        "It is the same region in every image", "A corner or the border. You paint it once."
    ),
    "anatomy": _Kind(
        "It is the anatomy, not a suspect",
        "The lesion or the lungs. CueCheck then warns when a cue overlaps it.",
    ),
}


def progress_text(marks: Marks, cue: CueEntry, images: Container[str]) -> str:
    counts = marks.counts(cue, images)
    if cue.kind == "fixed":
        return "Same region in all images" if counts["marked"] else "Region not painted yet"
    if cue.kind == "anatomy":
        return f"Anatomy, {counts['marked']:,} outlined"
    if counts["proposed"]:  # There is no room for three counts.
        return f"{counts['marked']:,} marked, {counts['proposed']:,} unchecked"
    return f"{counts['marked']:,} marked, {counts['free']:,} without"


def unused_name(stem: str, cues: Iterable[CueEntry]) -> str:
    """Return the stem, with a number if a cue has that name."""
    taken = {plain(cue.name) for cue in cues}
    return next(name for name in numbered_names(stem) if plain(name) not in taken)


class CueList(QWidget):
    chosen = Signal(str)
    deleted = Signal(str)

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._list = QListWidget()
        self._list.setProperty("role", "plain")
        self._list.setAccessibleName("Cues")
        self._list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._list.currentRowChanged.connect(self._row_chosen)
        self._list.itemDoubleClicked.connect(self._rename)
        self._empty = label(
            "A cue is something you suspect the model of using. Add one to start.", "muted"
        )
        self._edits = (
            button("Rename", self._rename, "link"),
            button("Delete", self._delete, "link"),
        )
        header = row(label("Cues", "heading", wrap=False), STRETCH, button("Add cue", self.add))
        self.setLayout(
            column(
                header, self._empty, self._list, row(*self._edits, STRETCH, spacing=14), spacing=4
            )
        )

    def refresh(self) -> None:
        cues, marking = self._session.state.cues, self._session.marking
        with QSignalBlocker(self._list):
            while self._list.count() > len(cues):
                self._list.takeItem(0)
            while self._list.count() < len(cues):
                self._list.addItem(QListWidgetItem())
            for at, cue in enumerate(cues):
                swatch = QPixmap(14, 14)
                swatch.fill(QColor(cue.colour))
                item = self._list.item(at)
                icon = QIcon(swatch)
                icon.addPixmap(swatch, QIcon.Mode.Selected)
                item.setIcon(icon)
                progress = progress_text(
                    self._session.marks, cue.in_set(marking.name), marking.position
                )
                item.setText(f"{cue.name}\n{progress}")
                item.setToolTip(tooltip(cue.name))
                if cue.id == self._session.state.view.cue:
                    self._list.setCurrentRow(at)
        self._empty.setVisible(not cues)
        self._list.setFixedHeight(max(0, min(len(cues), 3) * (self._list.sizeHintForRow(0) + 1)))
        for control in self._edits:
            control.setVisible(bool(cues and self._session.inputs.images))

    def add(self) -> None:
        cues = self._session.state.cues
        has_anatomy = any(cue.kind == "anatomy" for cue in cues)
        kinds = [kind for kind in _KINDS if kind != "anatomy" or not has_anatomy]
        choices = {kind: QRadioButton(_KINDS[kind].title) for kind in kinds}
        choices["per_image"].setChecked(True)
        content = column(spacing=2)
        for kind, choice in choices.items():
            note = label(_KINDS[kind].help, "note")
            note.setContentsMargins(24, 0, 0, 8)
            content.addLayout(column(choice, note, spacing=0))

        def create(name: str) -> None:
            kind = next(kind for kind, choice in choices.items() if choice.isChecked())
            cue = self._session.project.new_cue(name, kind)
            self._session.change_cues((*cues, cue))
            self.chosen.emit(cue.id)

        NameDialog(self, "What do you suspect?", "", cues, create).ask("Add cue", content)

    def _row_chosen(self, at: int) -> None:
        if at >= 0:
            self.chosen.emit(self._session.state.cues[at].id)

    def _rename(self) -> None:
        cues = self._session.state.cues
        if cue := self._session.active_cue:

            def rename(name: str) -> None:
                renamed = (each.changed(name=name) if each == cue else each for each in cues)
                self._session.change_cues(tuple(renamed))

            others = tuple(each for each in cues if each != cue)
            NameDialog(self, "Rename the cue", cue.name, others, rename).ask("Rename")

    def _delete(self) -> None:
        if cue := self._session.active_cue:
            self._session.change_cues(tuple(c for c in self._session.state.cues if c != cue))
            self.deleted.emit(cue.name)


class NameDialog(Dialog):
    """Asks for a cue's name, which none of the `others` may have."""

    def __init__(
        self,
        parent: QWidget,
        title: str,
        name: str,
        others: tuple[CueEntry, ...],
        then: Callable[[str], None],
    ) -> None:
        super().__init__(parent, title)
        self._taken, self._then = {plain(cue.name) for cue in others}, then
        self._name = QLineEdit(name, placeholderText="A short name, such as ruler", maxLength=120)
        self._name.setAccessibleName("Cue name")
        self._notice = Notice()

    def ask(self, confirm: str, *content: Item) -> None:
        self.present(self._name, self._notice, *content, confirm=confirm)
        self._name.selectAll()
        self._name.setFocus()

    def accept(self) -> None:
        name = self._name.text().strip()
        if not plain(name):
            self._notice.say("caution", "Type a name for it.")
        elif plain(name) in self._taken:
            self._notice.say("caution", "Another cue has that name.", "Choose a different one.")
        else:
            super().accept()
            self._then(name)
