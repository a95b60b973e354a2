"""The model tried on a sample: what it sees, and how it answers."""

from collections.abc import Callable

from PySide6.QtWidgets import QFrame, QProgressBar

from audit_engine.report.matrix import MOST_CLASSES, confusion
from audit_engine.report.numbers import counted, percent
from audit_engine.worker.messages import FirstLook

from ..session import Session
from ..widgets.basic import STRETCH, clear, column, label, row
from ..widgets.block_view import BlockViewer
from ..widgets.notice import Notice
from ..widgets.picture import PictureView, to_qimage


class FirstLookPanel(QFrame):
    def __init__(self, session: Session, describe_model: Callable[[], None]) -> None:
        super().__init__()
        self.setProperty("role", "card")
        self._session, self._describe_model = session, describe_model
        self._shown: FirstLook | None = None
        self._summary, self._notice = label(role="muted"), Notice()
        self._busy = QProgressBar(minimum=0, maximum=0, textVisible=False)
        self._content = row(spacing=28)
        parts = (label("First look", "heading"), self._summary, self._busy, self._notice)
        layout = column(*parts, self._content)
        layout.setContentsMargins(16, 14, 16, 14)
        self.setLayout(layout)

    def refresh(self) -> None:
        inputs, card = self._session.inputs, self._session.state.card
        look, failure = inputs.look, inputs.look_failure
        busy = bool(inputs.model and inputs.dataset and not look and not failure)
        self._busy.setVisible(busy)
        self._summary.setVisible(failure is None)
        if failure:
            self._notice.fail(failure, ("Retry", inputs.reload))
        elif look and look.findings:
            action = ("Edit description…", self._describe_model)
            self._notice.say("caution", look.findings[0].text, "", action)
        else:
            self._notice.hide()

        if look and look.performance.accuracy:
            self._summary.setText(
                f"On a sample of {counted(look.performance.images, 'image')}, the model is right "
                f"{percent(look.performance.accuracy.value)} of the time. If that is far from what "
                "you expect, check its description."
            )
        elif busy:
            self._summary.setText("Trying the model on some of the images…")
        else:
            self._summary.setText(
                "Once the model and images are ready, you will see them tried here."
            )
        if look is not self._shown:
            self._shown = look
            clear(self._content)
            if look and card:
                self._show(look, card.classes)

    def _show(self, look: FirstLook, classes: tuple[str, ...]) -> None:
        views = row()
        for name, pixels in look.views:
            picture = PictureView(to_qimage(pixels), 150)
            views.addLayout(column(picture, label(name, "note"), STRETCH, spacing=3), 1)
        self._content.addLayout(
            column(label("As the model sees them", "strong"), views, STRETCH), 3
        )
        if len(classes) <= MOST_CLASSES:
            table = confusion("The model's answers", look.performance, classes)
            matrix = column(BlockViewer().widget(table), STRETCH)
            self._content.addLayout(matrix, 2 if len(classes) < 5 else 5)
