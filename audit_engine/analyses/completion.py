"""An edit's outcome on every image that it applies to, where only a sample may have been edited."""

from dataclasses import dataclass

import numpy as np

from audit_engine.analyses.context import AuditContext
from audit_engine.analyses.experiments import Pairs
from audit_engine.base.arrays import Flags, Floats, Ints
from audit_engine.base.progress import Progress
from audit_engine.stats.balance import joint_codes
from audit_engine.stats.sampling import Strata
from audit_engine.stats.scores import log_odds

_COST_ERROR, REVERSED_ERROR = 0.006, 0.015
"""The standard errors that sampling may add to the balanced accuracies without and reversed."""


@dataclass(frozen=True)
class Completed:
    images: Ints
    rows: Ints
    """For each image, its own edit's row, or a reused one of an image like it."""
    stand_ins: Ints
    """The place in `images` of the one whose edit each row shows."""
    strata: Ints

    def for_everyone(self, context: AuditContext) -> Ints:
        """Return a row for every image of the set, untouched where the edit does not apply."""
        return context.edited(self.images, self.rows)

    @property
    def edited(self) -> Flags:
        return np.asarray(self.stand_ins == np.arange(len(self.images)))

    def with_rows(self, context: AuditContext, sampled_rows: Ints) -> "Completed":
        """Return the outcome of an edit that has these rows for the `edited` images."""
        rows, rest = np.zeros_like(self.images), ~self.edited
        rows[self.edited] = sampled_rows
        rows[rest] = context.scorer.reused(
            rows[self.stand_ins[rest]], self.images[rest], self.strata[rest]
        )
        return Completed(self.images, rows, self.stand_ins, self.strata)


def complete(
    context: AuditContext,
    pairs: Pairs,
    progress: Progress,
    *,
    reviewed: Flags,
    offset: Floats | None = None,
    by_sham: Flags | None = None,
    error: float = _COST_ERROR,
    sharpen: bool = True,
) -> Completed:
    """Give each target a row, editing more of them until the estimate is sharp enough.

    `offset` corrects the logits. Images flagged `by_sham` take the sham's row instead. `error` is
    the standard error to reach in the balanced accuracy of the `reviewed` images. Without
    `sharpen`, the fewest are edited that can stand for the rest.
    """
    images, own = np.unique(pairs.targets, return_index=True)
    in_turn = np.argsort(context.images.turns[images], kind="stable")
    images, own = images[in_turn], own[in_turn]
    sides = np.zeros_like(own) if by_sham is None else by_sham[images].astype(np.int64)

    labels, sizes = context.labels[images], np.bincount(context.labels[reviewed])
    strata = Strata.of(
        joint_codes(len(images), labels, context.outcomes.right[images], sides),
        log_odds(context.untouched[images])[np.arange(len(images)), labels],
        1 / (sizes[labels] * np.count_nonzero(sizes)),
    )
    while True:
        edited, right = pairs.scored[sides, own], np.zeros(len(images), dtype=bool)
        scores = context.scorer.log_scores(pairs.rows[sides, own][edited])
        answers = context.reader.decisions(scores if offset is None else scores + offset)
        right[edited] = answers == labels[edited]
        if not len(due := strata.wanted(edited, right, error if sharpen else None)):
            break
        wanted = np.zeros_like(pairs.scored)
        wanted[sides[due], own[due]] = True
        now, progress = progress.split(("", 1), ("", 1))
        pairs.score(wanted, now)

    found = Completed(images, images, *strata.stand_ins(edited))
    rows = pairs.rows[sides, own][found.edited]
    if offset is not None:
        rows = context.scorer.shifted(rows, offset, "_corrected")
    return found.with_rows(context, rows)
