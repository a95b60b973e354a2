"""Keeping the images that judge a repair apart from those that make it."""

from collections.abc import Mapping

import numpy as np

from audit_engine.analyses.leakage import kinds_of_image
from audit_engine.base.arrays import Flags
from audit_engine.base.errors import InputError, OverlapError
from audit_engine.base.names import quoted
from audit_engine.base.progress import Progress
from audit_engine.inference.library import Library
from audit_engine.schema import TEST_SET, TRAINING_SET
from audit_engine.workflows.repair.training_set import TrainingSet

_STRAY_SHARE = 0.03
"""Public sets hold a few pictures of one lesion under two ids. More than this is no accident."""


def kept_apart(
    training: TrainingSet, audited: Mapping[str, Library], *, leave_out: bool, progress: Progress
) -> TrainingSet:
    """Refuse an overlap, unless it may be left out. A few near copies are always just left out."""
    kinds = kinds_of_image({**audited, TRAINING_SET: training.library}, progress)
    shared = [kind for kind in kinds if TRAINING_SET in kind and len(kind) > 1]
    cases = training.dataset.cases
    copies = np.isin(np.arange(len(cases)), [at for kind in shared for at in kind[TRAINING_SET]])
    files = {digest for library in audited.values() for digest in library.digests}
    patients = {c.patient for library in audited.values() for c in library.dataset.cases} - {""}
    same_patient = np.array([case.patient in patients for case in cases])
    overlap = np.isin(training.patients, training.patients[copies | same_patient])
    certain = same_patient.any() or not files.isdisjoint(training.library.digests)
    many = len(shared) > _STRAY_SHARE * min(len(cases), len(audited[TEST_SET].dataset))
    if overlap.all() or ((certain or many) and not leave_out):
        raise _refusal(training, copies, overlap & ~copies)
    if overlap.any():
        training = training.only(~overlap, "it overlaps the audited images").noting(
            "overlap_left_out",
            "images",
            f"Training images of audited patients, or like audited images, were left out: "
            f"{overlap.sum():,}. If they trained the old model, both models' figures are "
            "flattered.",
        )
    sets = [training.dataset, *(library.dataset for library in audited.values())]
    alike = len({dataset.grouped_by for dataset in sets}) == 1
    if not alike or not all(case.patient for dataset in sets for case in dataset.cases):
        training = training.noting(
            "patients_unchecked",
            "images",
            "No image that was used is among the audited ones, but a patient could be in both "
            "sets: patient ids are missing for some, or are of different kinds.",
        )
    return training


def _refusal(training: TrainingSet, copies: Flags, others: Flags) -> InputError:
    def listed(flags: Flags, what: str) -> str:
        names = [training.dataset.cases[at].name for at in np.flatnonzero(flags)]
        return f" {what}: {len(names):,}, such as {quoted(names[:2])}." * bool(names)

    cause = (
        "The training images overlap the audited ones, so the audit could not judge a repair."
        + listed(copies, "Copies of audited images")
        + listed(others, "Other images of audited patients")
    )
    if (copies | others).all():
        return InputError(cause, "Choose training images of other patients.")
    return OverlapError(cause, "They can be left out of the retraining.", "--leave-out-overlap")
