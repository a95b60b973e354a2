"""A cue: a name, and where it lies in each image that has been reviewed."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np

from audit_engine.base.arrays import Flags, Mask, Position
from audit_engine.base.errors import InputError
from audit_engine.base.files import read_bytes
from audit_engine.base.names import quoted
from audit_engine.base.progress import SILENT, Progress
from audit_engine.data.image import ImageError
from audit_engine.data.image_set import ImageSet
from audit_engine.data.labelme import read_labelme
from audit_engine.data.mask_matching import EVERY_FILE, Share, match_masks
from audit_engine.data.mask_origin import Origin, OriginKind
from audit_engine.data.masks import decode_mask, fit_mask
from audit_engine.data.scan import list_images
from audit_engine.data.splits import split_of


@dataclass(frozen=True)
class Region:
    """The union of some mask files, kept compressed so that thousands fit in memory.

    Holding the content rather than the path also means that painting during an audit cannot
    change what is being audited.
    """

    layers: tuple[bytes, ...]

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(b"".join(self.layers)).hexdigest()

    def mask(self, shape: tuple[int, ...]) -> Mask:
        """Read-only, since the last few are shared."""
        return _fitted(self.layers, shape[:2])


@lru_cache(maxsize=4)
def _fitted(layers: tuple[bytes, ...], shape: tuple[int, ...]) -> Mask:
    mask: Mask = np.logical_or.reduce([fit_mask(decode_mask(layer), shape) for layer in layers])
    mask.flags.writeable = False
    return mask


Regions = dict[Position, Region]


@dataclass(frozen=True)
class MaskSource:
    """Where a cue's masks are. A fixed cue has one file; a per-image cue has a folder."""

    name: str
    path: Path | None
    """None where nothing has been painted yet."""
    fixed: bool
    exact_names: bool = False
    """A project names each mask after its image's whole path, so nothing is guessed."""
    suggested_by: tuple[str, ...] = ()
    """The images that first pointed to this cue."""

    @classmethod
    def at(cls, name: str, path: Path) -> "MaskSource":
        if not path.exists():
            raise InputError(
                f'The masks for "{name}" were not found: {path} does not exist.',
                "Name a folder of masks, or one mask image for a fixed region.",
            )
        return cls(name, path, fixed=not path.is_dir())


@dataclass(frozen=True)
class Cue:
    name: str
    fixed: bool
    reviewed: Flags
    """Per image. Not reviewed never means absent."""
    regions: Regions = field(default_factory=dict)
    """By image position, for the marked images only."""
    unmatched_masks: int = 0
    digests: Mapping[str, str] = field(default_factory=dict)
    """The SHA-256 of each mask file as it was read. A fixed region's has the empty name."""
    kinds: Mapping[Position, OriginKind] = field(default_factory=dict)
    """How each image's mask came to be."""
    suggested_by: tuple[str, ...] = ()

    def of_kind(self, *kinds: OriginKind) -> Flags:
        flags = np.zeros_like(self.reviewed)
        flags[[int(at) for at, kind in self.kinds.items() if kind in kinds]] = True
        return flags

    @property
    def marked(self) -> Flags:
        flags = np.zeros_like(self.reviewed)
        flags[np.fromiter(self.regions, dtype=int)] = True
        return flags

    @property
    def free(self) -> Flags:
        return self.reviewed & ~self.marked

    def only(self, kept: Sequence[bool]) -> "Cue":
        """The same cue for a dataset from which some images have been dropped."""
        old = np.flatnonzero(kept).tolist()
        regions: Regions = {
            new: self.regions[at] for new, at in enumerate(old) if at in self.regions
        }
        kinds: dict[Position, OriginKind] = {
            new: self.kinds[at] for new, at in enumerate(old) if at in self.kinds
        }
        return replace(self, reviewed=self.reviewed[old], regions=regions, kinds=kinds)


def union(name: str, cues: Sequence[Cue]) -> Cue:
    """Several cues of one kind as one, on the images reviewed for all of them."""
    reviewed = np.logical_and.reduce([cue.reviewed for cue in cues])
    regions: Regions = {}
    for index in np.flatnonzero(reviewed).tolist():
        present = [cue.regions[index] for cue in cues if index in cue.regions]
        if present:
            regions[index] = Region(tuple(layer for r in present for layer in r.layers))
    return Cue(name, cues[0].fixed, reviewed, regions)


def load_cue(
    source: MaskSource, dataset: ImageSet, progress: Progress = SILENT, share: Share = EVERY_FILE
) -> Cue:
    return replace(_read_cue(source, dataset, progress, share), suggested_by=source.suggested_by)


def _read_cue(source: MaskSource, dataset: ImageSet, progress: Progress, share: Share) -> Cue:
    reviewed = np.zeros(len(dataset), dtype=bool)
    if source.path is None:
        return Cue(source.name, source.fixed, reviewed)
    if source.fixed:
        region, mask = _read_region(source.path)
        if mask.all():
            raise _all_over(source)
        everywhere: Regions = dict.fromkeys(range(len(dataset)), region) if mask.any() else {}
        origins = dict.fromkeys(everywhere, Origin.of(region.layers[0]).kind)
        return Cue(
            source.name,
            True,
            reviewed | bool(everywhere),
            everywhere,
            0,
            {"": region.digest},
            origins,
        )

    # labelme keeps its files beside the images, which must not be taken for masks.
    drawn = {} if source.exact_names else read_labelme(source.path, source.name)
    files = share.of(list(drawn) or list_images(source.path, what="mask folder").names)
    names = dataset.every_name()
    splits = {split_of(f"{dataset.folder.resolve().name}/{name}") for name in names}
    # A mask for train/a/1.png is not for test/a/1.png.
    own = [file for file in files if "" in splits or split_of(file) in ("", *splits)]
    matches = _match_exactly(files, names) if source.exact_names else match_masks(own, names)
    if files and not matches and not share.optional:
        raise InputError(
            f'None of the {len(files)} masks for "{source.name}" is named after an image: '
            f"there is {quoted(files[:1])}, and the images have names like {quoted(names[:1])}.",
            "Check that the masks belong to this image folder, and name each after its image.",
        )
    regions: Regions = {}
    digests: dict[str, str] = {}
    kinds: dict[Position, OriginKind] = {}
    whole = 0
    for done, (index, file) in enumerate(sorted(matches.items())):
        progress(done / len(matches))
        if index < len(dataset):
            region, mask = _read_region(source.path / file, drawn.get(file))
            kinds[index] = Origin.of(region.layers[0]).kind
            reviewed[index], digests[file] = True, region.digest
            if mask.any():
                _check_proportions(mask, source.path / file, dataset.cases[index].shape)
                regions[index] = region
                whole += int(mask.all())
    if whole and whole == len(regions):
        raise _all_over(source)
    return Cue(source.name, False, reviewed, regions, len(files) - len(matches), digests, kinds)


def _all_over(source: MaskSource) -> InputError:
    return InputError(
        f'"{source.name}" covers the whole of every image that it is marked on.',
        "A mask must be black (zero) wherever the region is not. Save it without a colour map.",
    )


def _match_exactly(files: Sequence[str], images: Sequence[str]) -> dict[int, str]:
    present = set(files)
    return {at: f"{image}.png" for at, image in enumerate(images) if f"{image}.png" in present}


def _read_region(path: Path, content: bytes | None = None) -> tuple[Region, Mask]:
    content = content or read_bytes(path, "mask")
    try:
        return Region((content,)), decode_mask(content)
    except ImageError as error:
        raise InputError(
            f"The mask {path} cannot be read: {error.reason}.",
            "Replace it with a good copy, or remove it and mark that image again.",
        ) from error


def _check_proportions(mask: Mask, mask_path: Path, shape: tuple[int, int]) -> None:
    """A mask of other proportions was drawn on another image, or on this one turned."""
    height, width = shape
    rows, columns = mask.shape
    if abs(rows - columns * height / width) > 1 + 0.01 * rows:
        raise InputError(
            f"The mask {mask_path} is {columns} x {rows} pixels, but its image is "
            f"{width} x {height}, so the two cannot be lined up.",
            "Use masks drawn on the upright images, in the same proportions.",
        )
