"""What is known of the image on the canvas: its label, the model's opinion, and its review."""

from PySide6.QtWidgets import QWidget

from audit_engine.project.state import CueEntry
from audit_engine.report.numbers import per_hundred
from audit_engine.worker.messages import AskOpinion, Failure

from ..session import Session
from ..supervisor import Ticket
from ..widgets.basic import column, frame, label, tooltip


class ImagePanel(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._ticket: Ticket | None = None
        self._place, self._name = label(role="heading"), label(role="note")
        self._truth, self._opinion, self._advice = label(), label(), label(role="muted")
        facts = (self._place, self._name, self._truth, self._opinion)
        self._layout = column(*facts, frame("rule"), self._advice, spacing=6)
        self.setLayout(self._layout)

    def add_action(self, action: QWidget) -> None:
        self._layout.addWidget(action)

    def refresh(self, image: str | None) -> None:
        session, dataset = self._session, self._session.inputs.dataset
        if dataset is None or image is None:
            self._place.setText("No image")
            for text in (self._name, self._truth, self._opinion, self._advice):
                text.clear()
            return
        at = session.inputs.position[image]
        self._place.setText(f"Image {at + 1:,} of {len(dataset):,}")
        self._name.setText(image.rpartition("/")[2])
        self._name.setToolTip(tooltip(image))
        self._truth.setText(f"Label: {dataset.cases[at].label}")
        cue = session.cue(session.state.view.cue)
        self._advice.setText(
            self._guidance(cue, image) if cue else "Add a cue, then paint over it."
        )

        model = session.inputs.model
        job = (
            AskOpinion(model, dataset.folder / image, dataset.bits, session.state.settings)
            if model
            else None
        )
        if job is None:
            session.worker.cancel(self._ticket)
            self._ticket = None
            self._opinion.setText("" if session.state.closed else "Model: not set up yet")
        elif self._ticket is None or job != self._ticket.job:
            session.worker.cancel(self._ticket)
            self._opinion.setText(
                "Model: busy with the audit" if session.runs.running else "Model: …"
            )
            self._ticket = session.worker.submit(
                Ticket(job, self._show_opinion, self._show_failure)
            )

    def _guidance(self, cue: CueEntry, image: str) -> str:
        status = self._session.marks.status(cue, image)
        if status == "unreadable":
            return "The saved mask is damaged."
        if cue.kind == "fixed":
            return "Paint the region once, on any image. It applies to them all."
        if cue.kind == "anatomy":
            return "Outlined and saved." if status == "marked" else "Paint over the whole anatomy."
        return {
            "marked": "Marked and saved. Press D for the next image.",
            "free": "Recorded as not in this image.",
            "unreviewed": "Cover all of the cue, or say that it is not here.",
        }[status]

    def _show_opinion(self, opinion: tuple[str, float]) -> None:
        self._opinion.setText(f"Model: {opinion[0]}, {per_hundred(opinion[1])}%")

    def _show_failure(self, failure: Failure) -> None:
        self._opinion.setText(f"Model: no opinion. {failure.cause}")
