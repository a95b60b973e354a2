"""The training data, fixed: weights, a balanced subset, or an edited copy."""

from collections.abc import Sequence
from datetime import UTC, datetime

import numpy as np

from audit_engine.analyses.anatomy import covers_the_middle
from audit_engine.base.arrays import Flags, Floats, Ints
from audit_engine.base.errors import InputError
from audit_engine.base.files import read_bytes
from audit_engine.base.progress import SILENT, Progress
from audit_engine.base.saving import Draft
from audit_engine.base.threads import prefetched
from audit_engine.cues.edits import Chain
from audit_engine.data.image import encode_png
from audit_engine.data.image_set import ImageSet
from audit_engine.inference.cache import Cache
from audit_engine.report.findings import worded
from audit_engine.schema import DATA_FIX_FILE, DataFix, Observation, TrainingCue
from audit_engine.schema.predictions import as_text, spreadsheet
from audit_engine.spec import AuditSpec
from audit_engine.stats.balance import balanced_subset, in_full_groups, joint_codes, sample_weights
from audit_engine.version import VERSION
from audit_engine.workflows.outputs import (
    COPY_TABLE,
    IMAGE_FOLDER,
    PLAN_FILE,
    REPORT_FILE,
    SUBSET_FILE,
    WEIGHTS_FILE,
)
from audit_engine.workflows.repair.options import RepairOptions
from audit_engine.workflows.repair.plan import Factor, factors_of
from audit_engine.workflows.repair.training_images import sites_of
from audit_engine.workflows.repair.versions import Editor


def export_data_fix(
    training: ImageSet,
    cues: Sequence[TrainingCue],
    notes: Sequence[Observation],
    spec: AuditSpec,
    options: RepairOptions,
    draft: Draft | None,
    cache: Cache,
    progress: Progress = SILENT,
) -> DataFix:
    """Make the collection plan. With a `draft`, also write it, the tables and any copy.

    `cues` and `notes` tell how the images were marked and chosen.
    """
    settings, notes, factors = spec.settings, list(notes), factors_of(training, options.site)
    groups, names = _balanced_groups(training, factors)
    subset = balanced_subset(groups, training.labels, np.random.default_rng([settings.seed, 2]))
    if any(factor.table.linked and factor.table.name not in names for factor in factors):
        notes.append(Observation("cannot_balance", "images"))
    if options.copy in ("removed", "randomised"):
        central = filter(covers_the_middle, training.cues)
        notes += [Observation("cue_may_be_anatomy", cue.name) for cue in central]
    fix = DataFix(
        version=VERSION,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        synthetic=spec.synthetic,
        classes=training.classes,
        images=len(training),
        cues=tuple(cues),
        plan=tuple(factor.table for factor in factors),
        balanced_on=names,
        subset_images=int(subset.sum()) if names else 0,
        copied=options.copy,
        findings=worded(notes),
        skipped=training.skipped,
    )
    if draft is None:
        return fix
    if options.copy:
        _copy(training, options, subset if names else None, settings.seed, draft, cache, progress)
    draft.write(PLAN_FILE, _plan_table(fix))
    if names:
        weights = sample_weights(groups, training.labels)
        draft.write(
            WEIGHTS_FILE, _label_table(training, options.site, weights >= 0, weights=weights)
        )
        draft.write(SUBSET_FILE, _label_table(training, options.site, subset))
    draft.write(DATA_FIX_FILE, fix.as_json())
    if "report" in settings.steps:
        from audit_engine.report.pdf import render_data_fix  # Slow to import.

        draft.write(REPORT_FILE, render_data_fix(fix, settings.report))
    return fix


def _balanced_groups(training: ImageSet, factors: Sequence[Factor]) -> tuple[Ints, tuple[str, ...]]:
    """Return each image's group, and the factors that make the groups.

    Each linked factor joins, unless that would leave half the images with no match.
    """
    size = len(training.labels)
    groups, names = joint_codes(size), []
    for factor in factors:
        finer = joint_codes(size, groups, factor.codes)
        if factor.table.linked and in_full_groups(finer, training.labels).mean() >= 0.5:
            groups = finer
            names.append(factor.table.name)
    return groups, tuple(names)


def _copy(
    training: ImageSet,
    options: RepairOptions,
    subset: Flags | None,
    seed: int,
    draft: Draft,
    cache: Cache,
    progress: Progress,
) -> None:
    """Write a copy of the images. It is then someone's training set, and is never replaced."""
    kind, names = options.copy, [case.name for case in training.cases]
    cutting, writing = progress.split(("", 1), ("", 5))
    edits: list[Chain] = []
    if kind == "balanced":
        if subset is None:
            raise InputError(
                "There is no balanced subset: nothing goes with the label, or what does lacks a "
                "whole class.",
                "See the collection plan, or export another kind of copy.",
            )
        kept = subset
    elif training.cues:
        editor, kept = Editor(training, seed, cache, cutting), training.labels >= 0
        edits = editor.removed() if kind == "removed" else editor.randomised().edits[0]
        # Losslessly, and all in one format, which could otherwise give the label away itself.
        names = [f"{name}.png" for name in names]
    else:
        raise InputError(
            "No cue is marked on the training images, so there is nothing to edit.",
            "Paint the cue, or give its masks.",
        )

    def write(at: int) -> None:
        if edits:
            content = encode_png(edits[at].apply(training.read(at), training).for_export())
        else:
            content = read_bytes(training.folder / names[at], "image")
        draft.write(f"{IMAGE_FOLDER}/{names[at]}", content, replaceable=False)

    for done, _ in enumerate(prefetched(write, np.flatnonzero(kept).tolist(), training.threads)):
        writing(done / kept.sum())
    draft.write(
        COPY_TABLE, _label_table(training, options.site, kept, names=names), replaceable=False
    )


def _label_table(
    training: ImageSet,
    site_column: str | None,
    kept: Flags,
    *,
    names: Sequence[str] = (),
    weights: Floats | None = None,
) -> bytes:
    columns = {
        "image": names or [case.name for case in training.cases],
        "label": [case.label for case in training.cases],
    }
    if weights is not None:
        columns["weight"] = [f"{weight:.6g}" for weight in weights]
    if training.grouped_by:
        columns[f"{training.grouped_by}_id"] = [case.patient for case in training.cases]
    for site in sites_of(training, site_column):
        columns.setdefault(site.name, [site.values[code] for code in site.codes])
    rows = [
        row for row, keep in zip(zip(*columns.values(), strict=True), kept, strict=True) if keep
    ]
    return spreadsheet((list(map(as_text, row)) for row in [[*columns], *rows]), for_excel=False)


def _plan_table(fix: DataFix) -> bytes:
    rows = [
        [*map(as_text, (table.kind, table.name, row.value, name)), str(have), str(more)]
        for table in fix.plan
        for row in table.rows
        for name, have, more in zip(fix.classes, row.images, row.wanted, strict=True)
    ]
    return spreadsheet([["kind", "name", "value", "label", "images", "wanted"], *rows])
