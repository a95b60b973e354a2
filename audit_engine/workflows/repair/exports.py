"""The training data, fixed: weights, a balanced subset, or an edited copy."""

import io
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
from PIL import Image

from audit_engine.analyses.anatomy import covers_the_middle
from audit_engine.auditing.output import REPORT_FILE
from audit_engine.base.arrays import Flags, Floats, Ints
from audit_engine.base.errors import InputError
from audit_engine.base.files import read_bytes, refuse_to_replace, write_atomically
from audit_engine.base.progress import Progress
from audit_engine.base.threads import prefetched
from audit_engine.cues.edits import Chain
from audit_engine.report.numbers import named
from audit_engine.schema import DATA_FIX_FILE, DataFix
from audit_engine.schema.predictions import as_text, spreadsheet
from audit_engine.schema.settings import CopyKind
from audit_engine.stats.balance import balanced_subset, in_full_groups, joint_codes, sample_weights
from audit_engine.version import VERSION
from audit_engine.workflows.repair.plan import Factor, factors_of
from audit_engine.workflows.repair.training_set import TrainingSet
from audit_engine.workflows.repair.versions import Editor

WEIGHTS_FILE, SUBSET_FILE, PLAN_FILE = "weights.csv", "balanced.csv", "plan.csv"
COPY_FOLDER, COPY_TABLE = "images", "labels.csv"


def export(
    training: TrainingSet,
    out: Path | None,
    copy: CopyKind | None,
    seed: int,
    progress: Progress,
) -> DataFix:
    """With no `out`, it only makes the plan. The caller writes `data.json`."""
    factors = factors_of(training)
    groups, names = _balanced_groups(training, factors)
    subset = balanced_subset(groups, training.labels, np.random.default_rng([seed, 2]))
    if any(factor.table.linked and factor.table.name not in names for factor in factors):
        training = training.noting(
            "cannot_balance",
            "images",
            "No weights or subset can untie everything from the label, since some cue or site "
            "lacks a whole class. Only new images can.",
        )
    for cue in filter(
        covers_the_middle, training.cues if copy in ("removed", "randomised") else ()
    ):
        training = training.noting(
            "cue_may_be_anatomy",
            cue.name,
            f"{named(cue.name)} covers the middle of the image. Look at the copy: if that region "
            "shows the disease, the disease was edited out with it.",
        )
    fix = DataFix(
        version=VERSION,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        classes=training.classes,
        images=len(training.labels),
        cues=training.marking,
        plan=tuple(factor.table for factor in factors),
        balanced_on=names,
        subset_images=int(subset.sum()) if names else 0,
        copied=copy,
        findings=training.findings,
        skipped=training.dataset.skipped,
    )
    if out is None:
        return fix
    if copy:
        _copy(training, out, copy, subset if names else None, seed, progress)
    for name in (WEIGHTS_FILE, SUBSET_FILE):
        (out / name).unlink(missing_ok=True)
    write_atomically(out / PLAN_FILE, _plan_table(fix))
    if names:
        weights = sample_weights(groups, training.labels)
        write_atomically(out / WEIGHTS_FILE, _label_table(training, weights >= 0, weights=weights))
        write_atomically(out / SUBSET_FILE, _label_table(training, subset))
    return fix


def check_folder(out: Path, copy: CopyKind | None, tables: Sequence[Path | None]) -> None:
    """An earlier plan may be replaced. A copy may not, nor a table that is being read."""
    own = (PLAN_FILE, WEIGHTS_FILE, SUBSET_FILE)
    refuse_to_replace(out, (*own, REPORT_FILE), unless=DATA_FIX_FILE)
    if (out / DATA_FIX_FILE).exists():
        try:
            DataFix.load(out)
        except InputError:
            refuse_to_replace(out, [DATA_FIX_FILE])
    read = {table.resolve() for table in tables if table}
    refuse_to_replace(out, (name for name in own if (out / name).resolve() in read))
    refuse_to_replace(out, (COPY_FOLDER, COPY_TABLE) if copy else ())


def _balanced_groups(
    training: TrainingSet, factors: Sequence[Factor]
) -> tuple[Ints, tuple[str, ...]]:
    """Each linked factor joins, unless that would leave half the images with no match."""
    size = len(training.labels)
    groups, names = joint_codes(size), []
    for factor in factors:
        finer = joint_codes(size, groups, factor.codes)
        if factor.table.linked and in_full_groups(finer, training.labels).mean() >= 0.5:
            groups = finer
            names.append(factor.table.name)
    return groups, tuple(names)


def _copy(
    training: TrainingSet,
    out: Path,
    kind: CopyKind,
    subset: Flags | None,
    seed: int,
    progress: Progress,
) -> None:
    library, names = training.library, [case.name for case in training.dataset.cases]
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
        editor, kept = Editor(training, seed, cutting), training.labels >= 0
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
            pixels = edits[at].apply(library.pixels(at), library)
            Image.fromarray(pixels).save(file := io.BytesIO(), "PNG", compress_level=3)
            content = file.getvalue()
        else:
            content = read_bytes(training.dataset.folder / names[at], "image")
        write_atomically(out / COPY_FOLDER / names[at], content)

    for done, _ in enumerate(prefetched(write, np.flatnonzero(kept).tolist(), library.threads)):
        writing(done / kept.sum())
    write_atomically(out / COPY_TABLE, _label_table(training, kept, names=names))


def _label_table(
    training: TrainingSet,
    kept: Flags,
    *,
    names: Sequence[str] = (),
    weights: Floats | None = None,
) -> bytes:
    dataset = training.dataset
    columns = {
        "image": names or [case.name for case in dataset.cases],
        "label": [case.label for case in dataset.cases],
    }
    if weights is not None:
        columns["weight"] = [f"{weight:.6g}" for weight in weights]
    if dataset.grouped_by:
        columns[f"{dataset.grouped_by}_id"] = [case.patient for case in dataset.cases]
    for site in training.sites:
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
