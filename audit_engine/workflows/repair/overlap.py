"""Keeping the images that test a repair apart from those that make it."""

from collections.abc import Sequence

import numpy as np

from audit_engine.analyses.leakage import find_copies, readable
from audit_engine.base.arrays import Flags
from audit_engine.base.errors import InputError, OverlapError
from audit_engine.base.names import quoted
from audit_engine.data.image_set import ImageSet
from audit_engine.inference.cache import Cache
from audit_engine.schema import TRAINING_SET, Observation
from audit_engine.workflows.repair.training_images import keep_only

_STRAY_SHARE = 0.03
"""Public sets hold a few pictures of one lesion under two ids. More than this is no accident."""


def kept_apart(
    training: ImageSet, audited: Sequence[ImageSet], cache: Cache, *, leave_out: bool
) -> tuple[ImageSet, list[Observation]]:
    """Refuse an overlap, unless it may be left out. A few near copies are always just left out.

    Every set must be decodable, and the test set comes first in `audited`.
    """
    kinds = find_copies([readable(images, cache) for images in (*audited, training)])
    shared = [kind for kind in kinds if TRAINING_SET in kind and len(kind) > 1]
    copies = np.isin(np.arange(len(training)), [at for kind in shared for at in kind[TRAINING_SET]])
    files = {digest for images in audited for digest in images.digests}
    same_patient = training.shares_patient_with(c for images in audited for c in images.cases)
    overlap = np.isin(training.patients, training.patients[copies | same_patient])
    certain = same_patient.any() or not files.isdisjoint(training.digests)
    many = len(shared) > _STRAY_SHARE * min(len(training), len(audited[0]))
    if overlap.all() or ((certain or many) and not leave_out):
        raise _refusal(training, copies, overlap & ~copies)
    notes = []
    if overlap.any():
        training = keep_only(training, ~overlap, "it overlaps the audited images")
        notes.append(Observation("overlap_left_out", "images", count=int(overlap.sum())))
    sets = [training, *audited]
    alike = len({images.grouped_by for images in sets}) == 1
    if not alike or not all(case.patient for images in sets for case in images.cases):
        notes.append(Observation("patients_unchecked", "images"))
    return training, notes


def _refusal(training: ImageSet, copies: Flags, others: Flags) -> InputError:
    def listed(flags: Flags, what: str) -> str:
        names = [training.cases[at].name for at in np.flatnonzero(flags)]
        return f" {what}: {len(names):,}, such as {quoted(names[:2])}." if names else ""

    cause = (
        "The training images overlap the audited ones, so the audit could not test a repair."
        + listed(copies, "Copies of audited images")
        + listed(others, "Other images of audited patients")
    )
    if (copies | others).all():
        return InputError(cause, "Choose training images of other patients.")
    return OverlapError(cause, "They can be left out of the retraining.", "--leave-out-overlap")
