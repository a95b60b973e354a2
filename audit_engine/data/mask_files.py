"""Reading a cue's masks for a set of images."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from audit_engine.base.arrays import Mask, Position
from audit_engine.base.errors import InputError
from audit_engine.base.files import read_bytes
from audit_engine.base.names import quoted
from audit_engine.base.progress import SILENT, Progress
from audit_engine.data.cue import Cue, Region, Regions
from audit_engine.data.image import ImageError
from audit_engine.data.image_set import ImageSet
from audit_engine.data.labelme import read_labelme
from audit_engine.data.mask_matching import EVERY_FILE, Share, match_masks
from audit_engine.data.mask_origin import Origin, OriginKind
from audit_engine.data.masks import decode_mask
from audit_engine.data.scan import list_images
from audit_engine.data.splits import split_of
from audit_engine.schema.sources import MaskSource


def load_cue(
    source: MaskSource, images: ImageSet, progress: Progress = SILENT, share: Share = EVERY_FILE
) -> Cue:
    return replace(_read_cue(source, images, progress, share), suggested_by=source.suggested_by)


def _read_cue(source: MaskSource, images: ImageSet, progress: Progress, share: Share) -> Cue:
    reviewed = np.zeros(len(images), dtype=bool)
    if source.path is None:
        return Cue(source.name, source.fixed, reviewed)
    if source.fixed:
        region, mask = _read_region(source.path)
        if mask.all():
            raise _all_over(source)
        everywhere: Regions = dict.fromkeys(range(len(images)), region) if mask.any() else {}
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
    names = images.every_name()
    splits = {split_of(f"{images.folder.resolve().name}/{name}") for name in names}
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
        if index < len(images):
            region, mask = _read_region(source.path / file, drawn.get(file))
            kinds[index] = Origin.of(region.layers[0]).kind
            reviewed[index], digests[file] = True, region.digest
            if mask.any():
                _check_proportions(mask, source.path / file, images.cases[index].shape)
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
    """Refuse a mask whose proportions are not its image's.

    A mask of other proportions was drawn on another image, or on this one turned.
    """
    height, width = shape
    rows, columns = mask.shape
    if abs(rows - columns * height / width) > 1 + 0.01 * rows:
        raise InputError(
            f"The mask {mask_path} is {columns} x {rows} pixels, but its image is "
            f"{width} x {height}, so the two cannot be lined up.",
            "Use masks drawn on the upright images, in the same proportions.",
        )
