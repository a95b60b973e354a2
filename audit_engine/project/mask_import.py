"""Bringing masks that were made elsewhere into a project."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from audit_engine.cues.cue import CueSource, load_cue
from audit_engine.cues.masks import encode_mask
from audit_engine.data.dataset import Dataset
from audit_engine.data.images import read_header
from audit_engine.errors import InputError
from audit_engine.progress import SILENT, Progress
from audit_engine.project.mask_store import FIXED_SHAPE, MaskKey, MaskStore
from audit_engine.project.state import CueEntry


@dataclass(frozen=True)
class Imported:
    added: int
    kept: int
    """Images that were already reviewed. Their masks are never replaced."""
    unmatched: int


def import_masks(
    store: MaskStore, entry: CueEntry, path: Path, dataset: Dataset, progress: Progress = SILENT
) -> Imported:
    """`path` is a folder, or one mask for a fixed cue. All are checked before any is saved."""
    reading, saving = progress.split(("Reading the masks", 1), ("Saving the masks", 2))
    cue = load_cue(CueSource(entry.name, path, fixed=entry.kind == "fixed"), dataset, reading)
    images = np.flatnonzero(cue.reviewed)[: 1 if cue.fixed else None]
    if not len(images):
        raise InputError(f"There is nothing to import in {path}.", "Choose masks saved as PNG.")
    added = 0
    for done, at in enumerate(images):
        saving(done / len(images))
        name = dataset.cases[at].name
        key = MaskKey.of(entry, name)
        if not store.path(key).exists():
            shape = FIXED_SHAPE if cue.fixed else read_header(dataset.folder / name).shape
            mask = cue.regions[at].mask(shape) if at in cue.regions else np.zeros(shape, dtype=bool)
            store.write(key, encode_mask(mask))
            added += 1
    return Imported(added, len(images) - added, cue.unmatched_masks)
