"""What is known of the image on the canvas: its label, its review, and the model's what-if."""

from PySide6.QtWidgets import QCheckBox, QWidget

from audit_engine.project.mask_folder import MaskKey
from audit_engine.report.numbers import clipped, per_hundred
from audit_engine.schema.marking import WhatIf
from audit_engine.schema.project import CueEntry
from audit_engine.worker.messages import AskOpinion, Failure

from ..state.review_queue import ReviewQueue
from ..state.session import Session
from ..state.supervisor import Ticket
from ..widgets.basic import STRETCH, Item, column, frame, label, row, tooltip
from .canvas import Canvas

_GUIDANCE = {
    "marked": "Marked and saved. Press D for the next.",
    "free": "Recorded as not in this image.",
    "unreviewed": "Paint over all of it, or press N.",
    "unreadable": "The saved mask is damaged.",
}


class ImagePanel(QWidget):
    def __init__(
        self, session: Session, queue: ReviewQueue, canvas: Canvas, browse: Item, *actions: Item
    ) -> None:
        super().__init__()
        self._session, self._queue, self._canvas = session, queue, canvas
        self._image: str | None = None
        self._ticket: Ticket | None = None
        self._key: MaskKey | None = None
        self._place, self._truth = label(role="heading", wrap=False), label(role="muted")
        self._opinion, self._change, self._advice = label(), label(role="strong"), label()
        self._rule = frame("rule")
        self._ask = QCheckBox("Show the model's opinion")
        self._ask.setToolTip("See what the model says with and without your paint")
        self._cost = label("What you mark meanwhile gives only a lead.", "note")
        self._without = QCheckBox("Paint it out (hold X to flip)")
        self._overlay = QCheckBox("Show where the model looks")
        self._ask.toggled.connect(self._asked)
        self._without.toggled.connect(canvas.show_what_if)
        self._overlay.toggled.connect(lambda: self.refresh(self._image))
        canvas.pressed.connect(lambda: self._without.setChecked(False))
        what_if = (self._ask, self._cost, self._opinion, self._change, self._without, self._overlay)
        head = row(self._place, STRETCH, browse, spacing=2)
        self.setLayout(
            column(head, self._truth, self._advice, *actions, self._rule, *what_if, spacing=4)
        )

    def show_opinion(self, shown: bool) -> None:
        self._ask.setChecked(shown)

    def refresh(self, image: str | None) -> None:
        session, queue, marking = self._session, self._queue, self._session.marking
        is_new, self._image = image != self._image, image
        dataset, cue, model = marking.images, marking.cue, session.inputs.model
        for part in (self._rule, self._ask):
            part.setVisible(model is not None)
        for extra in (self._cost, self._overlay):
            extra.setVisible(model is not None and queue.opinion_shown)
        if dataset is None or image is None:
            self._place.setText("No image")
            self._truth.clear()
            self._advice.clear()
            self._say("")
            return
        self._place.setText(f"Image {queue.place.get(image, 0) + 1:,} of {len(queue.names):,}")
        case = dataset.cases[marking.position[image]]
        truth = (case.label or "none") + " (corrected)" * bool(case.label_as_read)
        self._truth.setText(f"{clipped(image.rpartition('/')[2], 32)}\nLabel: {truth}")
        self._truth.setToolTip(tooltip(image))
        self._advice.setText(
            self._guidance(cue, image) if cue else "Add a cue, then paint over it."
        )
        if model is None or not queue.opinion_shown:
            self._say("")
            return
        self._key = MaskKey.of(cue, image) if cue else None
        job = AskOpinion(
            model,
            dataset.folder / image,
            dataset.reading,
            session.state.settings,
            session.marks.painted(self._key) if self._key else None,
            cue is not None and cue.kind != "per_image",
            self._overlay.isChecked(),
        )
        if self._ticket is None or job != self._ticket.job:
            waiting = (
                "Model: busy with the audit"
                if session.runs.running
                else "Model: waiting for its turn…"
            )
            text = waiting if is_new or self._ticket is None else self._opinion.text()
            self._say(text, keep_overlay=not is_new)
            self._ticket = session.worker.submit(Ticket(job, self._show, self._show_failure))

    def _asked(self, shown: bool) -> None:
        self._queue.opinion_shown = shown
        self.refresh(self._image)

    def _say(self, text: str, *, keep_overlay: bool = False) -> None:
        self._session.worker.cancel(self._ticket)
        self._ticket = None
        self._opinion.setText(text)
        self._opinion.setVisible(bool(text))
        self._change.hide()
        self._without.hide()
        self._canvas.offer_what_if(None)
        if not keep_overlay:
            self._canvas.show_overlay(None)

    def _guidance(self, cue: CueEntry, image: str) -> str:
        marks = self._session.marks
        status = marks.status(cue, image)
        if MaskKey.of(cue, image) in marks.unsaved:
            return "Not saved yet. Keep this window open."
        if status == "proposed":
            if marks.summaries[MaskKey.of(cue, image)].origin.sampled:
                return "You chose to paint this one. Paint it, or press N."
            found = marks.painted(MaskKey.of(cue, image))
            return (
                "Proposed. Accept it, correct it, or press N."
                if found
                else "CueCheck did not find it here. Paint it, or press N."
            )
        if status != "unreadable" and cue.kind == "fixed":
            return "Paint the region once, on any image. It applies to them all."
        if status != "unreadable" and cue.kind == "anatomy":
            return "Outlined and saved." if status == "marked" else "Paint over the whole anatomy."
        return _GUIDANCE[status]

    def _show(self, outcome: WhatIf) -> None:
        before, after = outcome.before, outcome.after
        self._opinion.setText(f"Model: {before.answer}, {per_hundred(before.score)}%")
        self._queue.saw_answers([self._image or ""])
        self._canvas.show_overlay(outcome.overlay)
        if after and outcome.picture is not None and self._key:
            was, now = per_hundred(before.score), per_hundred(after.score)
            text = f"Without it: {before.answer} {was}% → {now}%"
            self._change.setText(
                text + (f"\nIt now says {after.answer}." if after.answer != before.answer else "")
            )
            self._change.show()
            self._without.show()
            said = (f"model: {before.answer} {share}%" for share in (was, now))
            self._canvas.offer_what_if(outcome.picture, *said)
            self._queue.saw_effects([self._key])

    def _show_failure(self, failure: Failure) -> None:
        self._opinion.setText(f"Model: no opinion. {failure.cause}")
