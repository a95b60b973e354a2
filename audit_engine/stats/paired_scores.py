"""An edit and its sham, tried on many images, and the ways of measuring what moved."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from audit_engine.base.arrays import Flags, Floats, Ints
from audit_engine.schema import EditKind
from audit_engine.stats.intervals import Mean, effective_count, mean_of

ScoreScale = Callable[[Floats], Floats]
"""One of a ScoreReader's ways to turn log-probabilities into scores."""


@dataclass(frozen=True)
class Contrast:
    """Which score is watched, in which images."""

    score_of: int | None
    """A class, or None for each image's true class."""
    among: int | None = None
    """A true class, or None for every image."""


@dataclass(frozen=True)
class ScoreChange:
    effect: Mean
    """The edit's change less the sham's."""
    edit: Mean
    sham: float
    gross: float
    """The edit's mean change, ignoring its direction, beyond the sham's."""


@dataclass(frozen=True)
class PairedScores:
    """One row per use of the edit."""

    kind: EditKind
    log_scores: Floats
    """Rows x 4 x classes: with the cue, without it, and the sham's version of each."""
    labels: Ints
    """The true class of the edited image."""
    cue_images: Ints
    """The image that the cue was marked on."""
    patients: Ints
    """Rows x roles: the edited image's patient, any donors, and last the sham's control."""
    images: Ints
    """The image that was edited."""
    weak_sham: bool = False
    added: Flags | None = None
    """The rows that were added for a class or a subgroup, and count in no pooled test."""

    def __len__(self) -> int:
        return len(self.labels)

    def only(self, rows: Flags) -> "PairedScores":
        return replace(
            self,
            log_scores=self.log_scores[rows],
            labels=self.labels[rows],
            cue_images=self.cue_images[rows],
            patients=self.patients[rows],
            images=self.images[rows],
            added=None if self.added is None else self.added[rows],
        )

    def within(self, contrast: Contrast) -> "PairedScores":
        if contrast.among is not None:
            return self.only(self.labels == contrast.among)
        return self if self.added is None else self.only(~self.added)

    def patient_count(self) -> int:
        """Count the independent observations.

        An insertion has no more of them than it has donors.
        """
        return min(len(np.unique(each)) for each in self._observed())

    def effective_patients(self) -> float:
        """Return the same, less what is lost where a few patients have most of the images."""
        return min(map(effective_count, self._observed())) if len(self) else 0

    def _observed(self) -> Ints:
        return self.patients.T[: 2 if self.kind == "insertion" else 1]

    def change(self, contrast: Contrast, scale: ScoreScale) -> ScoreChange:
        subset = self.within(contrast)
        watched = subset.labels if contrast.score_of is None else contrast.score_of
        rows = np.arange(len(subset))
        scores = [scale(subset.log_scores[:, part])[rows, watched] for part in range(4)]
        edit, sham = scores[0] - scores[1], scores[2] - scores[3]
        own, *donors, sham_controls = subset.patients.T
        net = edit - sham
        # A swap's sham changes the region too, so what it stirs up is not mere noise.
        noise = 0 if self.kind == "swap" else np.abs(sham).mean()
        return ScoreChange(
            effect=mean_of(net, own, *((each, net) for each in donors), (sham_controls, sham)),
            edit=mean_of(edit, own, *((each, edit) for each in donors)),
            sham=float(sham.mean()),
            gross=float(np.abs(edit).mean() - noise),
        )

    def contrasts(self, favoured: int | None) -> Iterator[Contrast]:
        """Yield every distinct contrast, the planned one first.

        A cue can push towards a class other than the one it keeps company with, or push each class
        its own way so that the shifts cancel, or move only a rare class.
        """
        classes = self.log_scores.shape[2]
        strata = np.unique(self.labels).tolist()
        first = Contrast(None if self.kind == "swap" else favoured)
        yield first
        others = [Contrast(None)] if len(strata) > 1 else []
        if classes > 2:
            others += [Contrast(at) for at in range(classes)]
        elif first.score_of is None and len(strata) > 1:
            others.append(Contrast(1))
        if len(strata) > 1:
            for among in strata:
                watched = {among if first.score_of is None else first.score_of}
                watched |= {among} if classes > 2 else set()
                others += [Contrast(at, among) for at in sorted(watched)]
        yield from (contrast for contrast in others if contrast != first)


def joined(removal: PairedScores, insertion: PairedScores) -> PairedScores:
    """Return both as one test, whose unit is the patient on whom the cue was marked."""
    removal, insertion = (each.within(Contrast(None)) for each in (removal, insertion))
    marked, host = removal.patients.T
    insertion_host, donor, sham_donor = insertion.patients.T
    return PairedScores(
        "removal",
        np.concatenate([removal.log_scores, insertion.log_scores]),
        np.concatenate([removal.labels, insertion.labels]),
        np.concatenate([removal.cue_images, insertion.cue_images]),
        np.concatenate([np.c_[marked, host, host], np.c_[donor, insertion_host, sham_donor]]),
        np.concatenate([removal.images, insertion.images]),
    )
