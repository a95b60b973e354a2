"""Working out what marks the region in a stranger's mask pictures, and telling them from photos."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ImageOps

from audit_engine.base.arrays import Mask, channel_max
from audit_engine.base.errors import InputError
from audit_engine.base.files import read_bytes
from audit_engine.data.cue import Background
from audit_engine.data.decoding import opened
from audit_engine.data.image import shape_within
from audit_engine.data.mask_labels import chosen_labels, named_by, which_label
from audit_engine.data.masks import encode_mask
from audit_engine.schema.sources import ALL_LABELS, MaskSource

Colour = tuple[int, ...]
"""Red, green and blue, or one grey value."""
Values = NDArray[np.integer]
"""Bytes where the picture has no more depth, since thousands of masks are read at a time."""

LABEL_MAPS = ("labelmap.txt", "_classes.csv")
_HUES = ("grey", "blue", "green", "cyan", "red", "magenta", "yellow", "grey")
_MOST_COLOURS, _FEWEST_IN_A_PHOTO, _LOOK_SIDE = 12, 32, 256
_TEXTURE, _RIPPLE = 0.5, 16
_MOSTLY, _MOSTLY_IF_FIXED = 0.6, 0.9
"""The share of white from which a mask is likelier to be drawn in black."""


@dataclass(frozen=True)
class Look:
    """What one picture holds."""

    border: Colour
    """The commonest colour along its edges."""
    border_share: float
    """How much of the picture is about that colour."""
    darkest: int
    brightest: int
    contrast: int
    """The furthest that any channel lies from the border's colour."""
    is_speckled: bool = False
    """Its background is faint noise."""
    colours: tuple[Colour, ...] = ()
    """Those of its flat regions."""
    is_photo: bool = False


@dataclass(frozen=True)
class Rule:
    """How a set's pictures become masks."""

    mask_of: Callable[[bytes], Mask] | None = None
    """None where they are as CueCheck's own: black wherever the region is not."""
    background: Background = "black"
    label: str = ""

    def applied_to(self, content: bytes) -> bytes:
        """Return the picture as one that is black wherever the region is not."""
        return encode_mask(self.mask_of(content)) if self.mask_of else content


@lru_cache(maxsize=4)  # Empty masks are often one and the same picture.
def look_at(content: bytes) -> Look:
    """Describe a picture. Raises ImageError."""
    values, is_lossy = _values(content)
    edges = np.concatenate([values[0], values[-1], values[:, 0], values[:, -1]])
    border = _colour(
        Counter(map(tuple, edges[:: 1 + len(edges) // 400].tolist())).most_common(1)[0][0]
    )
    grey, distance = channel_max(values), _distance(values, border)
    contrast, ends = int(distance.max()), (int(grey.min()), int(grey.max()))
    share = np.count_nonzero(distance <= contrast // 2) / distance.size
    furthest = _colour(values[np.unravel_index(distance.argmax(), distance.shape)].tolist())
    if not np.logical_and(distance, _distance(values, furthest)).any():  # At most two colours.
        paint = (furthest,) if contrast and not is_lossy else ()
        return Look(border, share, *ends, contrast, is_lossy and 0 < contrast < _RIPPLE, paint)
    if _is_photo(grey):
        return Look(border, share, *ends, contrast, is_photo=True)
    speckled = bool(np.mean((distance > 0) & (distance <= contrast // 8)) > 0.1)
    speckled |= is_lossy and contrast < _RIPPLE
    colours = () if is_lossy or speckled else _flat_colours(values, distance > 0)
    return Look(border, share, *ends, contrast, speckled, colours)


def rule_for(
    source: MaskSource, looks: Sequence[Look], legend: Mapping[str, Sequence[Colour]]
) -> Rule:
    """Return one rule for all the pictures. Raises InputError where they allow several."""
    if legend:
        labels = chosen_labels(source, legend)
        return Rule(_having([c for label in labels for c in legend[label]]), label=labels[0])
    marked = [look for look in looks if look.contrast]
    if not marked:
        return Rule()
    border = Counter(look.border for look in marked).most_common(1)[0][0]
    own = [look for look in marked if look.border == border]
    names = {_name(colour): colour for look in own for colour in look.colours if any(colour)}
    if source.label not in ("", ALL_LABELS, "black", "white") and names:
        hues = {name: colour for name, colour in names.items() if name.split()[0] == source.label}
        if chosen := [names[name] for name in named_by(source, names)] or list(hues.values()):
            return Rule(_having(chosen))
        raise which_label(source, f'mark nothing as "{source.label}"', names)
    # One tool writes 1 where another writes 255, but no picture then holds both.
    is_one_kind = {*names.values()} <= {(1,), (255,)} and all(len(k.colours) < 2 for k in own)
    if len(names) > 1 and not is_one_kind and source.label != ALL_LABELS:
        raise which_label(source, "hold regions of several colours", names)
    stands_out = _standing_out(border, max(look.contrast for look in marked) // 2)
    if not any(border):
        speckled = any(look.is_speckled for look in marked)
        return Rule(stands_out, "faint") if speckled else Rule()
    if all(look.darkest > 0 for look in own) or max(border) < own[0].brightest / 2:
        return Rule(stands_out, "white" if min(border) > 200 else "faint")
    return _black_or_white(source, looks, own, Rule(stands_out, "white"))


def read_legend(file: Path) -> dict[str, list[Colour]]:
    """Read a label map. A mask shows each label by its colour, or by its line's number."""
    text = read_bytes(file, "label map").decode("utf-8-sig", errors="replace")
    lines = [line for line in text.splitlines() if line.strip() and not line.startswith("#")]
    if file.suffix == ".csv":  # Roboflow's: a header, then a value and a name.
        rows = (line.partition(",") for line in lines)
        return {
            name.strip(): [(int(n),)] for n, _, name in rows if n.strip().isdecimal() and int(n)
        }
    legend = {}
    for number, line in enumerate(lines):
        if not (found := re.match(r"(.+?):\s*(\d+),\s*(\d+),\s*(\d+)", line)):
            raise InputError(
                f'The line "{line}" of {file} gives no colour.', "Write it like ruler:200,0,0."
            )
        if found[1].strip() != "background":
            legend[found[1].strip()] = [_colour(tuple(map(int, found.groups()[1:]))), (number,)]
    return legend


def _black_or_white(
    source: MaskSource, looks: Sequence[Look], white: Sequence[Look], inverted: Rule
) -> Rule:
    """Decide for masks with white edges. A blank one shows which colour means nothing."""
    if source.label in ("black", "white"):
        return Rule(inverted.mask_of) if source.label == "black" else Rule()
    blanks = {look.brightest > 0 for look in looks if not look.contrast}
    mostly = _MOSTLY_IF_FIXED if source.fixed else _MOSTLY
    if blanks == {False} or np.median([look.border_share for look in white]) < mostly:
        return Rule()
    if blanks == {True} and not source.is_anatomy:  # Anatomy can fill an image.
        return inverted
    raise which_label(source, "are mostly white, as if drawn in black on white", ("black", "white"))


def _values(content: bytes) -> tuple[Values, bool]:
    """Return height x width x 1 or 3 values, and whether the file is a JPEG."""
    with opened(content) as stored:
        image = ImageOps.exif_transpose(stored)
        if image.mode in ("1", "L", "F") or image.mode.startswith("I"):
            values = np.atleast_3d(np.asarray(image))
            if image.mode == "1" or (image.mode == "F" and values.max() <= 1):
                values = values * np.uint8(255)
        else:
            rgba = np.asarray(image.convert("RGBA"))
            values, alpha = rgba[..., :3], rgba[..., 3:]
            if not alpha.all():  # Paint on a transparent layer, in a few colours or in any.
                is_flat = image.getcolors(_MOST_COLOURS) and values.any()
                values = values * (alpha > 0) if is_flat else alpha
        if values.dtype != np.uint8:
            values = np.nan_to_num(values).astype(np.int32)
        return values, stored.format == "JPEG"


def _colour(values: Sequence[int]) -> Colour:
    return tuple(values[:1] if len(set(values)) == 1 else values)


def _name(colour: Colour) -> str:
    if len(colour) == 1:
        return f"value {colour[0]}"
    hue = sum(bit for bit, part in zip((4, 2, 1), colour, strict=True) if part > max(colour) / 2)
    return " ".join([_HUES[hue], *map(str, colour)])


def _distance(values: Values, colour: Colour) -> Values:
    other = np.array(colour, np.result_type(values, *map(np.min_scalar_type, colour)))
    return channel_max(np.maximum(values, other) - np.minimum(values, other))


def _having(colours: Sequence[Colour]) -> Callable[[bytes], Mask]:
    def mask_of(content: bytes) -> Mask:
        values = _values(content)[0]
        return np.asarray(np.any([_distance(values, colour) == 0 for colour in colours], axis=0))

    return mask_of


def _standing_out(background: Colour, least: int) -> Callable[[bytes], Mask]:
    return lambda content: _distance(_values(content)[0], background) > least


def _is_photo(grey: Values) -> bool:
    """Return whether broad areas have textured middle greys. A mask's are thin, flat or smooth."""
    height, width = shape_within(grey.shape, _LOOK_SIDE)
    small = cv2.resize(grey.astype(np.float32), (width, height), interpolation=cv2.INTER_AREA)
    if len(np.unique(grey[:: 1 + len(grey) // _LOOK_SIDE])) <= _FEWEST_IN_A_PHOTO:
        return False
    small = 255 * (small - small.min()) / (np.ptp(small) or 1)
    middle = cv2.erode(((small > 16) & (small < 239)).astype(np.uint8), np.ones((5, 5))) > 0
    texture = np.abs(small - cv2.medianBlur(small, 5))[middle]  # A smooth slope leaves none.
    is_spread = middle.mean() > 0.6 and np.mean(np.abs(small - np.median(small)) < 6) < 0.5
    return bool(is_spread or (middle.mean() > 0.03 and np.median(texture) > _TEXTURE))


def _flat_colours(values: Values, marked: Mask) -> tuple[Colour, ...]:
    """Return the colours of the regions, if there are several. A soft edge's are no regions."""
    weights = np.array([1 << 16, 1 << 8, 1][-values.shape[2] :])
    codes = values @ weights
    found, counts = np.unique(codes[marked], return_counts=True)
    flat = {}
    for at in np.argsort(-counts)[:_MOST_COLOURS]:
        own = codes == found[at]
        near_others = cv2.dilate((marked & ~own).astype(np.uint8), np.ones((3, 3))) > 0
        if near_others[own].mean() <= 0.5:
            flat[_colour(values[own][0].tolist())] = counts[at]
    return tuple(flat) if len(flat) > 1 and sum(flat.values()) >= 0.8 * counts.sum() else ()
