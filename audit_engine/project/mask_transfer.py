"""Moving many masks into or out of a project at once."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from audit_engine.base.errors import InputError
from audit_engine.base.files import write_atomically
from audit_engine.data.cue import Cue
from audit_engine.data.decoding import read_header
from audit_engine.data.image_set import ImageSet
from audit_engine.data.mask_files import load_cue
from audit_engine.data.mask_origin import Origin
from audit_engine.project.mask_folder import FIXED_SHAPE, MaskFolder, MaskKey
from audit_engine.schema.project import CueEntry
from audit_engine.schema.sources import MaskSource


def read_for_import(
    entry: CueEntry, path: Path, images: ImageSet, label: str = ""
) -> tuple[dict[MaskKey, bytes], Cue]:
    """Return masks as the project would keep them, and the cue as it was read.

    `path` has masks or annotations, or is a fixed cue's mask.
    """
    fixed, is_anatomy = entry.kind == "fixed", entry.kind == "anatomy"
    source = MaskSource(entry.name, path, fixed, label=label, is_anatomy=is_anatomy)
    cue = load_cue(source, images)
    reviewed = np.flatnonzero(cue.reviewed)[: 1 if cue.fixed else None]
    if not len(reviewed):
        raise InputError(f"There is nothing to import in {path}.", "Choose masks saved as PNG.")
    masks = {}
    for at in reviewed:
        name = images.cases[at].name
        shape = FIXED_SHAPE if cue.fixed else read_header(images.folder / name).shape
        mask = cue.regions[at].mask(shape) if at in cue.regions else np.zeros(shape, dtype=bool)
        # Another project's review had another order, and its sample another finder.
        origin = cue.origins.get(at, Origin())
        origin = replace(origin, sampled="").as_kind("plain") if origin.kind == "queue" else origin
        masks[MaskKey.of(entry, name)] = origin.stamped(mask)
    return masks, cue


def export_masks(masks: MaskFolder, keys: Sequence[MaskKey], folder: Path) -> int:
    """Copy masks into a new folder, each named after its image. Returns how many."""
    for key in keys:
        write_atomically(folder / f"{key.image}.png", masks.read(key) or b"")
    return len(keys)
