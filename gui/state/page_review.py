"""Checking proposals a page at a time: what is on the page, and what accepting it records."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

from PySide6.QtCore import QObject, Signal

from audit_engine.data.mask_origin import Sampled
from audit_engine.data.masks import decode_mask, empty_mask
from audit_engine.project import review_pages
from audit_engine.project.mask_folder import MaskKey, MaskSummary
from audit_engine.project.review_pages import DOUBTFUL, ReviewPage
from audit_engine.schema.marking import Proposals
from audit_engine.stats.limits import FEWEST_PAINTED
from audit_engine.worker.messages import Failure, Job

from .review_queue import ReviewQueue
from .session import Session
from .supervisor import Ticket

Choice = Literal["outline", "none", "paint"]


@dataclass
class Entry:
    """One image on the page."""

    name: str
    outline: bytes | None
    """The proposal, or where it was not found, the finder's best guess."""
    found: bool
    """Whether it is first shown with its outline."""
    choice: Choice

    @property
    def changed(self) -> bool:
        return self.choice != ("outline" if self.found else "none")

    def step(self) -> None:
        """Go on to the next answer. The first click says that the finder is wrong."""
        order: list[Choice] = ["outline", "none"] if self.found else ["none", "outline"]
        order = [each for each in (*order, "paint") if each != "outline" or self.outline]
        self.choice = order[(order.index(self.choice) + 1) % len(order)]


class PageReview(QObject):
    changed = Signal()
    """A page has come, or is being waited for."""
    progressed = Signal(str, float)
    finished = Signal()
    """No proposal is left."""
    failed = Signal(object)

    def __init__(self, session: Session, queue: ReviewQueue, parent: QObject) -> None:
        super().__init__(parent)
        self._session, self._queue = session, queue
        self._ticket: Ticket | None = None
        self._turn = 0
        self._accepted: list[tuple[object, ReviewPage, list[Entry]]] = []
        """Each with its undo step."""
        self._again: tuple[ReviewPage, list[Entry]] | None = None
        """A page to show next as it was left, with the user's choices."""
        self._cue = self._redrawn = ""
        self.page: ReviewPage | None = None
        """None while the next one is being prepared."""
        self.entries: list[Entry] = []

    def start(self, *, learn: bool) -> None:
        """Prepare a page, first learning from the answers so far if `learn`."""
        self.stop()
        finder, cue = self._session.finder, self._session.marking.cue
        if cue and cue.id != self._cue:
            self._cue, self._accepted, self._again = cue.id, [], None
        self.changed.emit()
        job = finder.correction() if learn and finder.painted() >= FEWEST_PAINTED else None
        self._ask(job, self._corrected, Proposals({}, {}))

    def stop(self) -> None:
        self._session.worker.cancel(self._ticket)
        self._turn += 1
        self._ticket, self.page, self.entries = None, None, []

    def pause(self) -> None:
        """Stop, and keep the page and its choices for the next start."""
        if self.page and any(entry.changed for entry in self.entries):
            self._again = self.page, self.entries
        self.stop()

    def reject_all(self) -> None:
        for entry in self.entries:
            entry.choice = "none"

    def sample_more(self) -> None:
        """Show another random page, of the kind that has not passed its check if there is one."""
        masks = self._masks()
        kinds = (*review_pages.failed_check(masks), False, True)
        pages = (review_pages.random_page(masks, found=kind) for kind in kinds)
        if page := next(filter(None, pages), None):
            self.stop()
            self.changed.emit()
            self._show(page)

    def accept(self) -> list[str]:
        """Record the page as it is shown, as one undo step. Returns the images left to paint."""
        masks, page, marks = self._masks(), self.page, self._session.marks
        assert page
        # An import may have landed since the page was drawn.
        entries = [each for each in self.entries if each.name in masks and masks[each.name].is_open]
        answers = {
            MaskKey(self._cue, e.name): self._answer(page, e, masks[e.name]) for e in entries
        }
        self.stop()
        marks.record_all(answers)
        self._accepted.append((marks.last_step, page, entries))
        return [entry.name for entry in entries if entry.choice == "paint"]

    @property
    def can_go_back(self) -> bool:
        """Whether the last thing that the user did was to accept a page."""
        return bool(self._accepted) and self._accepted[-1][0] is self._session.marks.last_step

    @property
    def pages_left(self) -> int:
        """The most that the audit still needs, counting the one that is shown."""
        page = self.page
        return review_pages.pages_left(self._masks(), page, self._doubtful_pages()) if page else 0

    def go_back(self) -> None:
        """Undo and unlearn the last page, and show it again with the user's choices."""
        self._again = self._accepted.pop()[1:]
        self._session.marks.history.undo()
        self.start(learn=True)

    def _answer(self, page: ReviewPage, entry: Entry, saved: MaskSummary) -> bytes | None:
        """Return an image's new mask. One that is yet to be painted is left unreviewed."""
        marking, to_paint = self._session.marking, entry.choice == "paint"
        assert marking.images
        assert marking.cue
        origin = replace(saved.origin, sampled=_sampled(page, entry))
        if not to_paint:
            origin = origin.as_kind(self._queue.kind_for(marking.cue, entry.name))
        if entry.outline and entry.choice == "outline":
            return origin.stamped(decode_mask(entry.outline))
        if to_paint and not origin.sampled:
            return None
        return origin.stamped(empty_mask(marking.images.cases[marking.position[entry.name]].shape))

    def _doubtful_pages(self) -> int:
        return sum(page.stage == "doubtful" for _, page, _ in self._accepted)

    def _masks(self) -> dict[str, MaskSummary]:
        masks = self._session.marking.masks()
        return {name: mask for name, mask in masks.items() if name not in self._queue.unreadable}

    def _ask(self, job: Job | None, then: Callable[[Any], None], otherwise: object) -> None:
        def failed(failure: Failure) -> None:
            self.failed.emit(failure)
            then(otherwise)

        # The worker would answer only once the audit had ended.
        if job is None or self._session.runs.running:
            then(otherwise)
        else:
            self._ticket = self._session.worker.submit(
                Ticket(job, then, failed, self.progressed.emit)
            )

    def _corrected(self, proposals: Proposals) -> None:
        def saved(turn: int, outcome: int | Failure) -> None:
            if isinstance(outcome, Failure):
                self.failed.emit(outcome)
            if turn == self._turn:
                self._go_on()

        self._session.finder.keep(self._cue, proposals, partial(saved, self._turn))

    def _go_on(self) -> None:
        finder, masks = self._session.finder, self._masks()
        again, self._again = self._again, None
        size = len(self._session.marking.position)
        page = review_pages.next_page(masks, finder.latest_scores(), self._doubtful_pages(), size)
        has_sample = self._redrawn == self._cue or any(m.origin.sampled for m in masks.values())
        if again and all(e.name in masks and masks[e.name].is_open for e in again[1]):
            self.page, self.entries = again
            self.changed.emit()
        elif page is None:
            self.finished.emit()
        elif page.stage in ("found", "free") and not has_sample:
            self._redrawn = self._cue  # The samples are to check outlines that have all it learned.
            self._ask(finder.redrawing(), self._corrected, Proposals({}, {}))
        else:
            self._show(page)

    def _show(self, page: ReviewPage) -> None:
        def as_saved(mask: MaskSummary) -> bool:
            """A sample must speak for the unchecked proposals, whose outlines are not redrawn."""
            return bool(mask.origin.text) or page.stage in ("found", "examples")

        def guessed(guesses: dict[str, bytes]) -> None:
            masks, scores, entries = self._masks(), self._session.finder.latest_scores(), []
            for name in (name for name in page.names if name in masks and masks[name].is_open):
                saved = self._session.marks.painted(MaskKey(self._cue, name))
                outline = saved if saved and as_saved(masks[name]) else guesses.get(name, saved)
                # A doubtful mark is judged far more easily in a close-up than in the whole image.
                score = scores.get(name, masks[name].origin.score)
                offered = page.stage == "doubtful" and name in guesses and score > DOUBTFUL[0]
                found = bool(saved) or (offered and not masks[name].origin.text)
                entries.append(Entry(name, outline, found, "outline" if found else "none"))
            self.page, self.entries = page, sorted(entries, key=lambda entry: not entry.found)
            self.changed.emit()

        self._ask(self._session.finder.guess(page.names), guessed, {})


def _sampled(page: ReviewPage, entry: Entry) -> Sampled:
    if page.stage == "found":
        return "redrawn" if entry.choice == "paint" else "found"
    return "free" if page.stage == "free" else ""
