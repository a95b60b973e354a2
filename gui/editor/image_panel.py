"""What is known of the image on the canvas: its label, its review, and the model's what-if."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QCheckBox, QWidget

from audit_engine.project.mask_folder import MaskKey
from audit_engine.report.numbers import per_hundred
from audit_engine.schema.marking import WhatIf
from audit_engine.schema.project import CueEntry
from audit_engine.worker.messages import AskOpinion, Failure

from ..state.review_queue import ReviewQueue
from ..state.session import Session
from ..state.supervisor import Ticket
from ..widgets.basic import Item, clear, column, frame, label, tooltip
from ..widgets.picture import PictureView, to_qimage

_GUIDANCE = {
    "marked": "Marked and saved. Press D for the next image.",
    "free": "Recorded as not in this image.",
    "unreviewed": "Cover all of the cue, or say that it is not here.",
    "unreadable": "The saved mask is damaged.",
}


class ImagePanel(QWidget):
    overlaid = Signal(object)
    """The attribution for this image, or None."""

    def __init__(self, session: Session, queue: ReviewQueue, *actions: Item) -> None:
        super().__init__()
        self._session, self._queue = session, queue
        self._image: str | None = None
        self._ticket: Ticket | None = None
        self._key: MaskKey | None = None
        self.previewed: set[MaskKey] = set()
        """The masks whose effect on the model the user has seen."""
        self._place, self._truth = label(role="heading"), label(role="muted")
        self._opinion, self._change, self._advice = (
            label(),
            label(role="strong"),
            label(role="muted"),
        )
        self._picture = column()
        self._overlay = QCheckBox("Show where the model looks")
        self._overlay.toggled.connect(lambda: self.refresh(self._image))
        what_if = (self._opinion, self._picture, self._change, self._overlay)
        self.setLayout(
            column(
                self._place, self._truth, self._advice, *actions, frame("rule"), *what_if, spacing=5
            )
        )

    def refresh(self, image: str | None) -> None:
        session, dataset, queue = self._session, self._session.inputs.images, self._queue
        is_new, self._image = image != self._image, image
        cue, model = session.active_cue, session.inputs.model
        self._overlay.setVisible(model is not None and queue.mode == "explore")
        if dataset is None or image is None:
            self._place.setText("No image")
            self._truth.clear()
            self._advice.clear()
            self._say("")
            return
        self._place.setText(f"Image {queue.place.get(image, 0) + 1:,} of {len(queue.names):,}")
        self._place.setToolTip(tooltip(image))
        case = dataset.cases[session.inputs.position[image]]
        self._truth.setText(f"{image.rpartition('/')[2]}\nLabel: {case.label}")
        self._advice.setText(
            self._guidance(cue, image) if cue else "Add a cue, then paint over it."
        )
        if queue.mode != "explore":
            self._say("The model's opinion is hidden, so that it cannot sway you.")
        elif model is None:
            self._say("" if session.state.closed else "Model: not set up yet")
        else:
            self._key = MaskKey.of(cue, image) if cue else None
            mask = session.marks.painted(self._key) if self._key else None
            whole = cue is not None and cue.kind != "per_image"
            job = AskOpinion(
                model,
                dataset.folder / image,
                dataset.reading,
                session.state.settings,
                mask,
                whole,
                self._overlay.isChecked(),
            )
            if self._ticket is None or job != self._ticket.job:
                waiting = "Model: busy with the audit" if session.runs.running else "Model: …"
                self._say(
                    waiting if is_new or self._ticket is None else self._opinion.text(),
                    keep_overlay=not is_new,
                )
                self._ticket = session.worker.submit(Ticket(job, self._show, self._show_failure))

    def _say(self, text: str, *, keep_overlay: bool = False) -> None:
        self._session.worker.cancel(self._ticket)
        self._ticket = None
        self._opinion.setText(text)
        self._change.hide()
        clear(self._picture)
        if not keep_overlay:
            self.overlaid.emit(None)

    def _guidance(self, cue: CueEntry, image: str) -> str:
        marks = self._session.marks
        status = marks.status(cue, image)
        if MaskKey.of(cue, image) in marks.unsaved:
            return "Not saved yet. Keep this window open."
        if status == "proposed":
            found = marks.painted(MaskKey.of(cue, image))
            return (
                "Proposed. Accept it, correct it, or reject it."
                if found
                else "It was not found here. Agree, or paint it."
            )
        if status != "unreadable" and cue.kind == "fixed":
            return "Paint the region once, on any image. It applies to them all."
        if status != "unreadable" and cue.kind == "anatomy":
            return "Outlined and saved." if status == "marked" else "Paint over the whole anatomy."
        return _GUIDANCE[status]

    def _show(self, outcome: WhatIf) -> None:
        before, after = outcome.before, outcome.after
        self._opinion.setText(f"Model: {before.answer}, {per_hundred(before.score)}%")
        self.overlaid.emit(outcome.overlay)
        if after and outcome.picture is not None and self._key:
            was, now = per_hundred(before.score), per_hundred(after.score)
            text = f"Without it: {before.answer} {was}% → {now}%"
            self._change.setText(
                text + (f"\nIt now says {after.answer}." if after.answer != before.answer else "")
            )
            self._change.show()
            self._picture.addWidget(PictureView(to_qimage(outcome.picture), 246, 130))
            self.previewed.add(self._key)

    def _show_failure(self, failure: Failure) -> None:
        self._opinion.setText(f"Model: no opinion. {failure.cause}")
