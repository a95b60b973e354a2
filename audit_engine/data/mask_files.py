"""Reading a cue's masks for a set of images, from pictures or from a tool's annotations."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

import numpy as np

from audit_engine.base.arrays import Position
from audit_engine.base.errors import InputError
from audit_engine.base.files import read_bytes
from audit_engine.base.names import plain, quoted, without_suffix
from audit_engine.base.progress import SILENT, Progress
from audit_engine.data.annotations import read_annotations
from audit_engine.data.annotations.shapes import Annotations, Drawing
from audit_engine.data.cue import Background, Cue, Region, Regions
from audit_engine.data.decoding import is_dicom, opened
from audit_engine.data.image import ImageError
from audit_engine.data.image_set import ImageSet
from audit_engine.data.mask_labels import chosen_labels, named_by
from audit_engine.data.mask_matching import EVERY_FILE, Claim, Share, chosen_claims, match_masks
from audit_engine.data.mask_origin import Origin
from audit_engine.data.mask_pictures import LABEL_MAPS, Rule, look_at, read_legend, rule_for
from audit_engine.data.masks import decode_mask, encode_mask
from audit_engine.data.scan import list_images
from audit_engine.data.splits import HELD_OUT, TRAINING, split_of
from audit_engine.schema.sources import ALL_LABELS, MaskSource

MAX_MASK_PIXELS = 50_000_000
"""For a mask that is larger than its image."""
_IMAGE_FOLDERS = frozenset({"images", "jpegimages"})
_FORMATS = "PNG masks, or an export of labelme, COCO, YOLO, CVAT, Pascal VOC or Label Studio"

Named = TypeVar("Named")


@dataclass(frozen=True)
class _Found:
    """The masks of a set's images, as pictures that are black wherever the region is not."""

    layers: Mapping[int, Mapping[str, bytes]] = field(default_factory=dict)
    """By image position, then by the mask's name."""
    unmatched: Sequence[str] = ()
    matches_any: bool = False
    """Perhaps only images of the folder that the set leaves out."""
    background: Background = "black"
    label: str = ""


def load_cue(
    source: MaskSource, images: ImageSet, progress: Progress = SILENT, share: Share = EVERY_FILE
) -> Cue:
    """Read a cue's masks. Raises InputError, also where a stranger's folder yields none."""
    cue = Cue(source.name, source.fixed, np.zeros(len(images), dtype=bool))
    if source.path and source.fixed:
        cue = _fixed_cue(source, source.path, images)
    elif source.path:
        finding, checking = progress.split(("", 1), ("", 1))
        found = _find(source, source.path, images, share, finding)
        cue = _cue_of(source, found, images, checking)
    return replace(cue, suggested_by=source.suggested_by)


def _fixed_cue(source: MaskSource, path: Path, images: ImageSet) -> Cue:
    content, rule = _read(path, max(case.area for case in images.cases)), Rule()
    with _naming(path):
        if not source.exact_names and not images.as_in_0_4:
            if (look := look_at(content)).is_photo:
                raise _photos(source, [path.name])
            rule = rule_for(source, [look], {})
        region = Region((rule.applied_to(content),))
        mask = decode_mask(region.layers[0])
    if mask.all():
        raise _all_over(source)
    everywhere: Regions = dict.fromkeys(range(len(images)), region) if mask.any() else {}
    origins = dict.fromkeys(everywhere, Origin.of(region.layers[0]))
    reviewed, digests = np.full(len(images), bool(everywhere)), {"": region.digest}
    return Cue(source.name, True, reviewed, everywhere, 0, digests, origins, (), rule.background)


def _find(
    source: MaskSource, path: Path, images: ImageSet, share: Share, progress: Progress
) -> _Found:
    if source.exact_names:
        return _own_masks(path, images)
    annotations = read_annotations(path)
    files = _pictures_in(path, images, has_annotations=bool(annotations)) if path.is_dir() else []
    found, photos = _from_pictures(source, path, share.of(files), images, progress)
    if annotations and not found.matches_any:
        found = _from_annotations(source, annotations, images, share, progress)
    elif photos and not found.matches_any and not share.optional:
        raise _photos(source, photos)
    elif not files:
        is_archive = path.suffix.lower() == ".zip" or (path.is_dir() and any(path.glob("*.zip")))
        skipped = list_images(path).skipped[:1] if path.is_dir() else []
        why = "".join(f' "{each.image}" was left out: {each.reason}.' for each in skipped)
        raise InputError(
            f'There are no masks for "{source.name}" in {path}.{why}',
            "Unpack the zip file first." if is_archive else f"Choose {_FORMATS}.",
        )
    if found.unmatched and not found.matches_any and not share.optional:
        raise InputError(
            f'None of the {len(found.unmatched)} masks for "{source.name}" is named after an '
            f"image: there is {quoted(found.unmatched[:1])}, and the images have names like "
            f"{quoted(images.every_name()[:1])}.",
            "Check that the masks belong to this image folder, and name each after its image. "
            "Those filed under train are not used for images filed under test. From Label Studio, "
            "export JSON.",
        )
    return found


def _own_masks(folder: Path, images: ImageSet) -> _Found:
    files = set(list_images(folder, what="mask folder").names)
    names = [f"{image}.png" for image in images.every_name()]
    own = _to_read({at: name for at, name in enumerate(names) if name in files}, images)
    layers = {at: {name: read_bytes(folder / name, "mask")} for at, name in own.items()}
    if files and files.isdisjoint(names) and images.role == "audited":
        raise InputError(
            f"None of the {len(files)} masks in {folder} is named after an image.",
            "Check that the project has the folder of images on which they were painted.",
        )
    return _Found(layers, sorted(files.difference(names)), bool(own))


def _to_read(masks: Mapping[int, Named], images: ImageSet) -> dict[int, Named]:
    """Keep those of the set's own images, by position in `every_name`, up to its `most_masks`."""
    first = set([at for at in images.in_turn.tolist() if at in masks][: images.most_masks])
    return {at: each for at, each in masks.items() if at in first}


def _pictures_in(folder: Path, images: ImageSet, *, has_annotations: bool) -> list[str]:
    """List the files that may be masks. The set's own images, and an export's copies, are not."""
    root, own_root = folder.resolve(), images.folder.resolve()
    files = list_images(folder, what="mask folder").names
    if root.is_relative_to(own_root) or own_root.is_relative_to(root):
        own = {own_root / name for name in images.every_name()}
        files = [file for file in files if root / file not in own]
    if classes := [file for file in files if "SegmentationClass" in file.split("/")]:
        return classes
    if has_annotations:
        return [f for f in files if _IMAGE_FOLDERS.isdisjoint(f.lower().split("/")[:-1])]
    return files


def _claims(
    names: Sequence[str], images: ImageSet, *, by_tool: bool = False
) -> dict[int, list[Claim]]:
    every, folder = images.every_name(), images.folder.resolve().name
    splits = {split_of(f"{folder}/{name}") for name in every}
    # A mask for train/a/1.png is not for test/a/1.png.
    own = [name for name in names if "" in splits or split_of(name) in ("", *splits)]
    if by_tool and own and len({without_suffix(n.rpartition("/")[2]) for n in names}) == len(names):
        own = list(names)  # The tool split these very images.
    return match_masks(own, every, by_tool=by_tool)


def _from_pictures(
    source: MaskSource, folder: Path, files: Sequence[str], images: ImageSet, progress: Progress
) -> tuple[_Found, list[str]]:
    """Return the masks among the files, and the names of the photographs."""
    claims, contents, looks, photos = _claims(files, images), {}, {}, []
    own = _to_read(claims, images)
    for done, (at, each) in enumerate(own.items()):
        progress(done / len(own))
        for file in (claim.name for claim in each):
            with _naming(folder / file):
                content = (
                    None if is_dicom(folder / file) else _read(folder / file, images.cases[at].area)
                )
                if content is None or (look := look_at(content)).is_photo:
                    photos.append(file)
                else:
                    contents[file], looks[file] = content, look
    masks = {at: [c for c in each if c.name in contents] for at, each in own.items()}
    sorting = {*(case.label.casefold() for case in images.cases), *TRAINING, *HELD_OUT}
    no_labels = None if images.as_in_0_4 else sorting
    chosen = chosen_claims(source, masks, images.every_name(), no_labels=no_labels)
    if bare := [claim.name for at in own if not masks[at] for claim in own[at] if claim.plain]:
        if chosen:
            raise _photos(source, bare)
        return _Found(), photos
    places = [folder, *((folder / each[0]).parent for each in list(chosen.values())[:1])]
    places += [folder.parent] * (folder.name == "SegmentationClass")
    maps = (place / name for place in places for name in LABEL_MAPS if (place / name).is_file())
    legend = read_legend(first) if chosen and (first := next(maps, None)) else {}
    if named_by(source, {c.suffix or c.folder for each in masks.values() for c in each}):
        source = replace(source, label=source.label * (source.label == ALL_LABELS))  # It is spent.
    rule = Rule()
    if not images.as_in_0_4:
        rule = rule_for(source, [looks[file] for each in chosen.values() for file in each], legend)
    layers = {at: {f: rule.applied_to(contents[f]) for f in each} for at, each in chosen.items()}
    claimed = {claim.name for each in claims.values() for claim in each}
    unmatched = [file for file in files if file not in claimed]
    matches = bool(layers) or len(claims) > len(own)
    return _Found(layers, unmatched, matches, rule.background, rule.label), photos


def _from_annotations(
    source: MaskSource, saved: Annotations, images: ImageSet, share: Share, progress: Progress
) -> _Found:
    used = {label for drawing in saved.drawings for label, _ in drawing.shapes}
    labels, best = chosen_labels(source, used, saved.declared), _Found()
    for by_other_name in (False, True):
        drawings: dict[str, list[Drawing]] = defaultdict(list)
        for each in saved.drawings:
            drawings[(by_other_name and each.other_name) or each.name].append(each)
        names = share.of(list(drawings))
        claims = _claims(names, images, by_tool=True)
        chosen = chosen_claims(source, claims, images.every_name(), by_tool=True)
        claimed, layers = {claim.name for each in claims.values() for claim in each}, {}
        for done, (at, (name, *_)) in enumerate(_to_read(chosen, images).items()):
            progress(done / len(chosen))
            drawn = [each.mask(labels, images.cases[at].shape) for each in drawings[name]]
            layers[at] = {name + "+" * n: encode_mask(mask) for n, mask in enumerate(drawn)}
        best = _Found(layers, [n for n in names if n not in claimed], bool(claims), label=labels[0])
        if claims:
            break
    return best


def _cue_of(source: MaskSource, found: _Found, images: ImageSet, progress: Progress) -> Cue:
    reviewed, whole = np.zeros(len(images), dtype=bool), 0
    regions: Regions = {}
    origins: dict[Position, Origin] = {}
    digests: dict[str, str] = {}
    for done, (at, layers) in enumerate(sorted(found.layers.items())):
        progress(done / len(found.layers))
        reviewed[at], marked = True, []
        for name, content in layers.items():
            with _naming(Path(source.path or "", name)):
                shape, share, origins[at] = _summary(content)
            digests[name] = Region((content,)).digest
            if share:
                _check_proportions(shape, Path(source.path or "", name), images.cases[at].shape)
                marked.append(content)
                whole += share == 1
        if marked:
            regions[at] = Region(tuple(marked))
    if whole and whole >= len(regions):
        raise _all_over(source)
    label = "" if source.label or plain(found.label) == plain(source.name) else found.label
    cue = Cue(source.name, False, reviewed, regions, len(found.unmatched), digests, origins)
    return replace(cue, background=found.background, assumed_label=label)


@lru_cache(maxsize=4)
def _summary(content: bytes) -> tuple[tuple[int, ...], float, Origin]:
    """Return a mask's shape, its marked share, and its origin. Many empty ones are alike."""
    mask = decode_mask(content)
    return mask.shape, np.count_nonzero(mask) / mask.size, Origin.of(content)


def _read(path: Path, image_area: int) -> bytes:
    content = read_bytes(path, "mask")
    with _naming(path), opened(content) as picture:
        size = picture.width * picture.height
    if size > max(MAX_MASK_PIXELS, image_area):
        raise InputError(
            f"The mask {path} has more than {MAX_MASK_PIXELS // 10**6} megapixels, and more than "
            "its image.",
            "Save it at the size of its image.",
        )
    return content


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except ImageError as error:
        raise InputError(
            f"The mask {path} cannot be read: {error.reason}.",
            "Replace it with a good copy, or remove it and mark that image again.",
        ) from error


def _photos(source: MaskSource, files: Sequence[str]) -> InputError:
    return InputError(
        f'Among the masks for "{source.name}" are photographs, not masks: {quoted(files, most=3)}.',
        f"Choose {_FORMATS}. A mask shows only the region, white on black.",
    )


def _all_over(source: MaskSource) -> InputError:
    return InputError(
        f'"{source.name}" covers the whole of every image that it is marked on.',
        "A mask must be black (zero) wherever the region is not. Save it without a colour map.",
    )


def _check_proportions(size: tuple[int, ...], mask_path: Path, shape: tuple[int, int]) -> None:
    """Refuse a mask of other proportions, drawn on another image or on this one turned."""
    (rows, columns), (height, width) = size, shape
    if abs(rows - columns * height / width) > 1 + 0.01 * rows:
        raise InputError(
            f"The mask {mask_path} is {columns} x {rows} pixels, but its image is "
            f"{width} x {height}, so the two cannot be lined up.",
            "Use masks drawn on the upright images, in the same proportions.",
        )
