"""The model tried on a sample: what it sees, and how it answers."""

from collections.abc import Callable

from PySide6.QtWidgets import QFrame, QProgressBar

from audit_engine.report.matrix import MOST_CLASSES, confusion
from audit_engine.report.numbers import counted, percent
from audit_engine.schema.recipes import Proposal
from audit_engine.worker.messages import FirstLook

from ..state.session import Session
from ..widgets.basic import STRETCH, clear, column, label, row
from ..widgets.block_view import BlockViewer
from ..widgets.notice import Notice
from ..widgets.picture import PictureView, to_qimage
from .setup_proposal import ProposalView


class FirstLookPanel(QFrame):
    def __init__(
        self,
        session: Session,
        describe_model: Callable[..., None],
        match_classes: Callable[[], None],
        ask_author: Callable[[], None],
    ) -> None:
        super().__init__()
        self.setProperty("role", "card")
        self._session, self._describe_model = session, describe_model
        self._match_classes, self._ask_author = match_classes, ask_author
        self._shown: FirstLook | Proposal | None = None
        self._summary, self._notice = label(role="muted"), Notice()
        self._busy = QProgressBar(minimum=0, maximum=0, textVisible=False)
        self._content = row(spacing=28)
        parts = (label("First look", "heading"), self._summary, self._busy, self._notice)
        layout = column(*parts, self._content)
        layout.setContentsMargins(16, 14, 16, 14)
        self.setLayout(layout)

    def refresh(self) -> None:
        inputs = self._session.inputs
        first_look, failure = (
            inputs.first_look,
            None if inputs.needs_trust else inputs.first_look_failure,
        )
        self._busy.setVisible(inputs.trying)
        self._summary.setVisible(failure is None)
        self._summary.setText(self._describe())
        edit = ("Edit description…", self._describe_model)
        if failure and failure.kind == "classes":
            self._notice.say(
                "caution", failure.cause, "", ("Match the classes…", self._match_classes)
            )
        elif failure:
            self._notice.fail(failure, edit, ("Retry", inputs.reload))
        elif first_look and first_look.findings:
            first, *rest = (finding.text for finding in first_look.findings)
            self._notice.say("caution", first, "\n".join(rest), edit)
        elif inputs.proposal and any(each.close for each in inputs.proposal.ranked):
            self._notice.say(
                "caution",
                "Several ways are too close to call on these images.",
                "Ask its author if you can. If not, use the first: the audit tries its rivals too.",
            )
        else:
            self._notice.hide()
        if (first_look or inputs.proposal) is not self._shown:
            self._shown = first_look or inputs.proposal
            clear(self._content)
            if first_look and inputs.task:
                self._show(first_look, inputs.task.classes)
            elif inputs.proposal:
                view = ProposalView(
                    inputs.proposal, inputs.describe_model, self._describe_model, self._ask_author
                )
                self._content.addWidget(view)

    def _describe(self) -> str:
        inputs, state = self._session.inputs, self._session.state
        sample = inputs.first_look.performance if inputs.first_look else None
        if sample and (accuracy := sample.accuracy):
            return (
                f"On a sample of {counted(sample.images, 'image')}, the model is "
                f"right {percent(accuracy.value)} of the time. If that is far from what you "
                "expect, check its description."
            )
        if inputs.proposal:
            return (
                f"{inputs.proposal.doubt} The likely ways were tried on "
                f"{inputs.proposal.ranked[0].images} images. The report will call your choice a "
                "guess."
            )
        if inputs.trying:
            return "Trying the model on some of the images…" + (
                " With no description, this can take a minute." if state.card is None else ""
            )
        if state.closed:
            return "A closed model cannot be tried here. Go on to mark what you suspect."
        return "Once the model and images are ready, you will see them tried here."

    def _show(self, first_look: FirstLook, classes: tuple[str, ...]) -> None:
        views = row()
        for name, pixels in first_look.views:
            picture = PictureView(to_qimage(pixels), 150)
            views.addLayout(column(picture, label(name, "note"), STRETCH, spacing=3), 1)
        self._content.addLayout(
            column(label("As the model sees them", "strong"), views, STRETCH), 3
        )
        if len(classes) <= MOST_CLASSES:
            table = confusion("The model's answers", first_look.performance, classes)
            matrix = column(BlockViewer().widget(table), STRETCH)
            self._content.addLayout(matrix, 2 if len(classes) < 5 else 5)
