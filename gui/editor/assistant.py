"""Find more like this: asking the worker for proposals, and teaching it after each answer."""

from collections.abc import Callable, Sequence

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from audit_engine.project.mask_folder import MaskKey
from audit_engine.report.numbers import counted
from audit_engine.schema.marking import Proposals
from audit_engine.schema.project import CueEntry
from audit_engine.worker.messages import Failure, Propose

from ..state.session import Session
from ..state.supervisor import Ticket
from ..widgets.job_dialog import JobDialog
from . import transfer

_REFRESHED = 8


class Assistant(QObject):
    refined = Signal()
    failed = Signal(object)

    def __init__(self, session: Session, parent: QWidget) -> None:
        super().__init__(parent)
        self._session, self._parent = session, parent
        self._ticket: Ticket | None = None

    def find_more(self, cue: CueEntry, then: Callable[[], None]) -> None:
        session = self._session

        def arrived(proposals: Proposals) -> None:
            masks = {MaskKey(cue.id, name): mask for name, mask in proposals.masks.items()}
            advice = "Check them next. Until you do, a verdict that uses them is exploratory."
            if proposals.unreadable:
                advice += f" Unreadable images: {proposals.unreadable:,}."
            outcome = (f"Found in {proposals.found:,} of {counted(len(masks), 'image')}.", advice)
            transfer.put_proposals(self._parent, session, masks, outcome, then)

        rest = [
            name for name in session.inputs.position if not session.marks.is_reviewed(cue, name)
        ]
        if session.flush() and (job := self._job(cue, rest, afresh=True)):
            JobDialog(self._parent, session, "Find more like this", job, arrived)

    def discard(self, cue: CueEntry) -> None:
        masks = self._session.marks.of(cue)
        keys = [MaskKey(cue.id, name) for name, m in masks.items() if m.proposed]
        outcome = (f"{counted(len(keys), 'proposal')} discarded.", "What you confirmed is kept.")
        transfer.put_proposals(
            self._parent, self._session, dict.fromkeys(keys), outcome, lambda: None
        )

    def learn(self, cue: CueEntry, coming: Sequence[str]) -> None:
        """Redo the next few proposals in the light of the answers so far."""

        def arrived(outcome: Proposals | Failure) -> None:
            self._ticket = None
            if isinstance(outcome, Failure):
                self.failed.emit(outcome)
                return
            for name, mask in outcome.masks.items():
                # Never the one on screen: the user must confirm just what they saw.
                if name != self._session.state.view.image:
                    self._session.marks.repropose(MaskKey(cue.id, name), mask)
            self.refined.emit()

        worthwhile = len(coming) > 2 * _REFRESHED and self._ticket is None
        if worthwhile and (job := self._job(cue, coming[:_REFRESHED], afresh=False)):
            self._ticket = self._session.worker.submit(Ticket(job, arrived, arrived))

    def stop(self) -> None:
        """Cancel any refinement, so that the worker is free for the what-if or an audit."""
        self._session.worker.cancel(self._ticket)
        self._ticket = None

    def _job(self, cue: CueEntry, names: Sequence[str], *, afresh: bool) -> Propose | None:
        session, dataset = self._session, self._session.inputs.images
        if dataset is None:
            return None
        masks = session.marks.of(cue)
        reviewed = {
            name: bool(mask.marked)
            for name, mask in masks.items()
            if name in session.inputs.position and mask.marked is not None and not mask.proposed
        }
        return Propose(
            dataset.folder,
            dataset.reading,
            session.project.masks,
            cue.id,
            reviewed,
            tuple(names),
            afresh,
        )
