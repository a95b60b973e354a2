"""Step 1: the model, the images, and a first look at the two together."""

from pathlib import Path

from PySide6.QtGui import QDragEnterEvent, QDropEvent

from audit_engine.data.layout import TABLE_SUFFIXES
from audit_engine.models.formats import CONFIG_FILE
from audit_engine.report.numbers import counted

from ..state.session import Session
from ..widgets.basic import STRETCH, button, column, label, row, scrolling
from .page import AUDIT, MARK, Page
from .setup_first_look import FirstLookPanel
from .setup_images import ImagesPanel
from .setup_model import ModelPanel
from .setup_other_sets import OtherSetsPanel


class SetupPage(Page):
    title = "Set up"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.setAcceptDrops(True)
        self._model, self._images = ModelPanel(session), ImagesPanel(session)
        self._look = FirstLookPanel(
            session, self._model.describe, self._images.match_classes, self._model.ask_author
        )
        self._others = OtherSetsPanel(session, self._images.match_classes)
        self._next = button("Next: mark what you suspect", lambda: self.go_to.emit(MARK), "primary")
        self._skip = button("Run the audit now", self._run_now)
        pair = row(spacing=14)
        for panel in (self._model, self._images):
            pair.addWidget(panel, 1)
        where = label(f"This project is kept in {session.project.folder}", "note")
        footer = row(where, self._skip, self._next)
        footer.setStretch(0, 1)
        body = scrolling(column(pair, self._look, self._others, STRETCH, spacing=14))
        self.lay_out(label("Set up", "title"), body, footer)

    def status(self) -> tuple[str, bool]:
        inputs = self.session.inputs
        excluded = sum(name in inputs.position for name in self.session.state.settings.excluded)
        ready = f"Ready, {counted(len(inputs.position) - excluded, 'image')}"
        return inputs.obstacle or ready, not inputs.obstacle

    def refresh(self) -> None:
        for panel in (self._model, self._images, self._look, self._others):
            panel.refresh()
        self._next.setEnabled(self.session.inputs.images is not None)
        session = self.session
        waiting = session.runs.running or session.state.closed or session.inputs.obstacle
        self._skip.setVisible(bool(session.painted_cues) and not waiting)

    def _run_now(self) -> None:
        self.go_to.emit(AUDIT)
        self.session.runs.start()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if any(url.isLocalFile() for url in event.mimeData().urls()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        paths = [Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()]
        # Choosing a model resets its card, so a card dropped with it must come after.
        for path in sorted(paths, key=lambda path: path.suffix.lower() == ".json"):
            if path.is_dir() and not (path / CONFIG_FILE).exists():
                self._images.take_folder(path)
            elif path.suffix.lower() in TABLE_SUFFIXES:
                self.session.inputs.choose_labels(path)
            elif path.suffix.lower() == ".json" and path.name != CONFIG_FILE:
                self.session.inputs.choose_card(path)
            else:
                self.session.inputs.choose_model(path)
        event.acceptProposedAction()
