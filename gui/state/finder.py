"""Asking the worker to find a cue: image features in the background, proposals, and corrections."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from PySide6.QtCore import QObject

from audit_engine.data.cue import Region
from audit_engine.data.image_set import ImageSet
from audit_engine.inference.sample import Sample
from audit_engine.models import patch_backbone
from audit_engine.project.mask_folder import MaskKey, MaskSummary
from audit_engine.project.review_pages import DOUBTFUL
from audit_engine.schema.marking import Proposals
from audit_engine.schema.project import CueEntry
from audit_engine.stats.limits import FEWEST_PAINTED, MOST_EXAMPLES
from audit_engine.worker.messages import Failure, Guess, PrepareFeatures, Propose

from .document import Document
from .marking import Marking
from .supervisor import Ticket

MOST_AT_ONCE = 5000
"""Images that are described or searched in one go. The cache holds twice as many."""
_MOST_CORRECTED, _MOST_CORRECTED_BY_NETWORK, _FIRST_KEPT = 1000, 30, 20


class Finder(QObject):
    """Builds the jobs for the active cue on the set that is being marked."""

    def __init__(self, document: Document, marking: Marking) -> None:
        super().__init__(document)
        self._document, self._marking = document, marking
        self._preparing: tuple[ImageSet | None, Ticket | None] = (None, None)
        self.installed = patch_backbone.is_installed()
        self.scores: dict[MaskKey, float] = {}
        """The proposals' latest scores. A correction does not write every file again."""
        document.changed.connect(self.prepare)

    def prepare(self) -> None:
        """Have the set's images described whenever the worker has nothing else to do."""
        images, (prepared, ticket) = self._marking.images, self._preparing
        if not self.installed or images is prepared:
            return
        self._document.worker.cancel(ticket)
        ticket = None
        if images:
            job = PrepareFeatures(_part(images, range(len(images))[:MOST_AT_ONCE]), self._cache)
            # A fault here is met again, and shown, when the finder is asked for something.
            ticket = self._document.worker.submit(Ticket(job, _ignore, _ignore, urgency="idle"))
        self._preparing = images, ticket

    def painted(self) -> int:
        """Return on how many images, of any set, the active cue is known to be."""
        return sum(bool(mask.marked) for _, _, masks in self._known() for mask in masks.values())

    def search(self) -> Propose | None:
        """Return the job that proposes a mask for each image that no person has reviewed."""
        masks = self._marking.masks()
        new = [name for name in self._marking.position if name not in masks]
        again = [name for name in self._marking.position if name in masks and _is_open(masks[name])]
        return self._job([*new, *again][:MOST_AT_ONCE], None)

    def redrawing(self) -> Propose | None:
        """Return the job that outlines the proposals again, where that takes only seconds."""
        names = [name for name, mask in self._marking.masks().items() if _is_open(mask)]
        able = self.installed and self.painted() >= FEWEST_PAINTED
        return self._job(names[:MOST_AT_ONCE], None) if able else None

    def correction(self) -> Propose | None:
        """Return the job that learns from the latest answers, and redoes the doubtful proposals."""
        masks, scores = self._marking.masks(), self.latest_scores()
        names = sorted(
            (name for name, mask in masks.items() if _is_open(mask)),
            key=lambda name: abs(scores.get(name, masks[name].origin.score) - 0.5),
        )[: _MOST_CORRECTED if self.installed else _MOST_CORRECTED_BY_NETWORK]
        return self._job(names, frozenset(name for name in names if masks[name].marked))

    def guess(self, names: Sequence[str]) -> Guess | None:
        """Return the job that outlines the likeliest place in each of these images."""
        cue = self._document.active_cue
        return Guess(self._key(cue), self._samples(names)) if cue and self.installed else None

    def keep(self, cue: str, found: Proposals, then: Callable[[int | Failure], None]) -> None:
        """Save proposals in this cue's folder, and call `then` with how many were."""
        self.scores |= {MaskKey(cue, name): score for name, score in found.scores.items()}
        masks = {MaskKey(cue, name): png for name, png in found.masks.items()}
        self._document.marks.offer(masks, then)

    def latest_scores(self) -> dict[str, float]:
        cue = self._marking.cue
        return {key.image: score for key, score in self.scores.items() if cue and key.cue == cue.id}

    @property
    def _cache(self) -> bool:
        return self._document.state.settings.cache

    def _key(self, cue: CueEntry) -> str:
        return str(self._document.project.masks.folder / cue.id)

    def _job(self, names: Sequence[str], called_found: frozenset[str] | None) -> Propose | None:
        cue = self._document.active_cue
        if cue is None or not names:
            return None
        examples = self._examples()
        return Propose(self._key(cue), examples, self._samples(names), called_found, self._cache)

    def _samples(self, names: Sequence[str]) -> tuple[Sample, ...]:
        images, position = self._marking.images, self._marking.position
        part = images and _part(images, [position[name] for name in names])
        return tuple(Sample(part, at) for at in range(len(part))) if part else ()

    def _known(self) -> list[tuple[str | None, CueEntry, dict[str, MaskSummary]]]:
        """Return each set's masks that can be learned from. The present set is last."""
        active, found = self._document.active_cue, []
        for name in sorted(self._marking.names, key=lambda name: name == self._marking.name):
            if active and (masks := self._document.marks.of(cue := active.in_set(name))):
                position = self._marking.opened(name)[1]
                usable = (n for n, m in masks.items() if _teaches(m))
                found.append((name, cue, {n: masks[n] for n in usable if n in position}))
        return found

    def _examples(self) -> tuple[Sample, ...]:
        """Return the first few and the latest, of the marked and of the cue-free."""
        known, examples = self._known(), []
        for marked in (True, False):
            keys = [
                (name, MaskKey(cue.id, image))
                for name, cue, masks in known
                for image, mask in masks.items()
                if mask.marked is marked
            ]
            del keys[_FIRST_KEPT : max(_FIRST_KEPT, len(keys) - MOST_EXAMPLES + _FIRST_KEPT)]
            for name, key in keys:
                (images, position), png = (
                    self._marking.opened(name),
                    self._document.marks.painted(key),
                )
                assert images
                region = Region((png,)) if png else None
                examples.append(Sample(_part(images, [position[key.image]]), 0, region))
        return tuple(examples)


def _is_open(mask: MaskSummary) -> bool:
    """Return whether the finder may redo a proposal. What was read as text stays as it was read."""
    return mask.is_open and not mask.origin.text


def _teaches(mask: MaskSummary) -> bool:
    """Return whether a mask is a person's, or text that was read with confidence."""
    was_read = (
        mask.is_open and mask.origin.text and not DOUBTFUL[0] < mask.origin.score < DOUBTFUL[1]
    )
    return mask.marked is not None and bool(was_read or not mask.proposed)


def _part(images: ImageSet, positions: Sequence[int]) -> ImageSet:
    """Return some images, without the long lists that the worker does not need."""
    return replace(images.take(positions), skipped=(), other_splits=())


def _ignore(_outcome: object) -> None:
    pass
