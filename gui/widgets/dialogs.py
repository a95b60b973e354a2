"""Questions and file choosers. None blocks: each calls back with the answer."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QSize, Qt, QTimer
from PySide6.QtWidgets import QDialog, QFileDialog, QPushButton, QWidget

from .basic import STRETCH, Item, button, column, label, restyle, row

_LAST_FOLDER = "lastFolder"


class Dialog(QDialog):
    """A heading, some content, and a row of buttons of which Enter presses the last."""

    def __init__(self, parent: QWidget, title: str, size: QSize | None = None) -> None:
        super().__init__(parent)
        self._wraps_content = size is None
        if size is not None:
            self.resize(size)
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setMinimumWidth(480)

    def present(
        self, *content: Item, confirm: str, cancel: str | None = "Cancel", other: Item = None
    ) -> QPushButton:
        """Lay the dialog out and open it. Return the button that confirms. `other` is a third."""
        accept = button(confirm, self.accept, "primary")
        accept.setDefault(True)
        buttons = row(
            STRETCH,
            *([button(cancel, self.reject)] if cancel else []),
            *filter(None, [other]),
            accept,
        )
        layout = column(label(self.windowTitle(), "lead"), *content, buttons, spacing=12)
        layout.setContentsMargins(20, 18, 20, 18)
        self.setLayout(layout)
        self.fit_height()
        self.open()
        return accept

    def fit_height(self) -> None:
        """Fit the dialog's height to its text.

        Qt sizes wrapped text for a narrower dialog than this, which leaves gaps.
        """
        if self._wraps_content and (layout := self.layout()):
            layout.activate()  # Rows that have just been hidden must not count.
            self.resize(self.minimumWidth(), self.heightForWidth(self.minimumWidth()))


def confirm(parent: QWidget, title: str, text: str, yes: str, then: Callable[[], object]) -> None:
    """Ask before what cannot be undone. Neither a stray key nor the button's colour urges it."""
    dialog = Dialog(parent, title)
    dialog.accepted.connect(lambda: then())
    dialog.present(label(text), confirm=yes)
    cancel, accept = dialog.findChildren(QPushButton)
    accept.setDefault(False)
    restyle(accept, "role", "")
    cancel.setFocus()


def choose_file(parent: QWidget, title: str, kinds: str, then: Callable[[Path], object]) -> None:
    dialog = _chooser(parent, title, then)
    dialog.setFileMode(QFileDialog.FileMode.ExistingFile)
    dialog.setNameFilters([kinds, "All files (*)"])
    dialog.open()


def choose_folder(
    parent: QWidget, title: str, then: Callable[[Path], object], start: Path | None = None
) -> None:
    dialog = _chooser(parent, title, then)
    dialog.setFileMode(QFileDialog.FileMode.Directory)
    if start:
        dialog.setDirectory(str(start))
    dialog.open()


def choose_name(parent: QWidget, title: str, name: str, then: Callable[[Path], object]) -> None:
    """Ask for a file to save, of the kind that the suggested `name` has."""
    dialog, suffix = _chooser(parent, title, then), name.rpartition(".")[2]
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setNameFilter(f"{suffix.upper()} (*.{suffix})")
    dialog.setDefaultSuffix(suffix)
    dialog.selectFile(name)
    dialog.open()


def _chooser(parent: QWidget, title: str, then: Callable[[Path], object]) -> QFileDialog:
    """Return a chooser that starts beside whatever was chosen last."""
    window = _main_window(parent)
    dialog = QFileDialog(parent, title, window.property(_LAST_FOLDER) or str(Path.home()))
    dialog.setViewMode(QFileDialog.ViewMode.List)
    dialog.fileSelected.connect(
        lambda name: window.setProperty(_LAST_FOLDER, str(Path(name).parent))
    )
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    # Once the chooser has gone, so that `then` may open another dialog.
    dialog.fileSelected.connect(lambda name: QTimer.singleShot(0, parent, lambda: then(Path(name))))
    return dialog


def _main_window(widget: QWidget) -> QWidget:
    return _main_window(parent) if (parent := widget.parentWidget()) else widget
