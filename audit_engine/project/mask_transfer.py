"""Moving many masks into or out of a project at once."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from audit_engine.base.errors import InputError
from audit_engine.base.files import write_atomically
from audit_engine.base.progress import SILENT, Progress
from audit_engine.data.cue import Cue
from audit_engine.data.decoding import read_header
from audit_engine.data.image_set import ImageSet
from audit_engine.data.mask_files import load_cue
from audit_engine.data.mask_origin import Origin
from audit_engine.project.mask_folder import FIXED_SHAPE, MaskFolder, MaskKey
from audit_engine.schema.project import CueEntry
from audit_engine.schema.sources import MaskSource


@dataclass(frozen=True)
class Imported:
    added: int
    kept: int
    """Images that were already reviewed. Their masks are never replaced."""
    cue: Cue


def import_masks(
    masks: MaskFolder,
    entry: CueEntry,
    path: Path,
    images: ImageSet,
    progress: Progress = SILENT,
    label: str = "",
) -> Imported:
    """Copy masks into the project, where no person's work is.

    `path` has masks or annotations, or is a fixed cue's mask. All are checked before any is saved.
    """
    reading, saving = progress.split(("Reading the masks", 1), ("Saving the masks", 2))
    fixed, is_anatomy = entry.kind == "fixed", entry.kind == "anatomy"
    source = MaskSource(entry.name, path, fixed, label=label, is_anatomy=is_anatomy)
    cue = load_cue(source, images, reading)
    reviewed = np.flatnonzero(cue.reviewed)[: 1 if cue.fixed else None]
    if not len(reviewed):
        raise InputError(f"There is nothing to import in {path}.", "Choose masks saved as PNG.")
    added = 0
    for done, at in enumerate(reviewed):
        saving(done / len(reviewed))
        name = images.cases[at].name
        key = MaskKey.of(entry, name)
        if masks.is_open(key):
            shape = FIXED_SHAPE if cue.fixed else read_header(images.folder / name).shape
            mask = cue.regions[at].mask(shape) if at in cue.regions else np.zeros(shape, dtype=bool)
            kind = cue.kinds.get(at, "plain")  # Another project's queue had another order.
            masks.write(
                key, Origin("plain" if kind == "queue" else kind, 0.5 * mask.any()).stamped(mask)
            )
            added += 1
    return Imported(added, len(reviewed) - added, cue)


def export_masks(
    masks: MaskFolder, keys: Iterable[MaskKey], folder: Path, progress: Progress = SILENT
) -> int:
    """Copy masks into a new folder, each named after its image. Returns how many."""
    listed = list(keys)
    for done, key in enumerate(listed):
        progress(done / len(listed))
        write_atomically(folder / f"{key.image}.png", masks.read(key) or b"")
    return len(listed)


def put_proposals(
    masks: MaskFolder, proposals: Mapping[MaskKey, bytes | None], progress: Progress = SILENT
) -> None:
    """Save proposals where no person's work is. None withdraws one."""
    for done, (key, content) in enumerate(proposals.items()):
        progress(done / len(proposals))
        if masks.is_open(key):
            masks.write(key, content)
