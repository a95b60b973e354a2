"""Reading labelme's files as masks."""

import base64
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from audit_engine.base.errors import InputError
from audit_engine.base.names import plain, quoted
from audit_engine.data.image import MAX_PIXELS
from audit_engine.data.masks import decode_mask, encode_mask
from audit_engine.schema.record import read_json

_REMEDY = "Save it again from labelme, or move it out of the folder."


def read_labelme(folder: Path, cue: str) -> dict[str, bytes]:
    """Draw the masks as PNG, under the names that they would have as files.

    Empty if the folder has none. The shapes labelled with the cue's name are taken, or all of them
    if there is only one label.
    """
    files = sorted(path for path in folder.rglob("[!.]*.json") if _is_labelme(path))
    saved = {path: read_json(path, what="labelme file", remedy=_REMEDY) for path in files}
    masks = {}
    path = folder
    try:
        labels = {plain(shape["label"]) for values in saved.values() for shape in values["shapes"]}
        if plain(cue) not in labels and len(labels) > 1:
            raise InputError(
                f'The labelme files have no shape called "{cue}", only {quoted(sorted(labels))}.',
                "Give the cue one of those names.",
            )
        for path, values in saved.items():
            shapes = [
                s for s in values["shapes"] if len(labels) == 1 or plain(s["label"]) == plain(cue)
            ]
            name = path.relative_to(folder).with_suffix(".png").as_posix()
            masks[name] = _drawn(shapes, int(values["imageWidth"]), int(values["imageHeight"]))
    except (KeyError, TypeError, ValueError, IndexError, OverflowError) as error:
        raise InputError(f"The labelme shapes in {path} are damaged.", _REMEDY) from error
    return masks


def _is_labelme(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return b'"shapes"' in file.read(4096)


def _drawn(shapes: list[Any], width: int, height: int) -> bytes:
    if not 0 < width * height <= MAX_PIXELS:
        raise ValueError("size")
    image = Image.new("1", (width, height))
    draw, thickness = ImageDraw.Draw(image), max(3, max(width, height) // 60)
    for shape in shapes:
        points = [(float(x), float(y)) for x, y in shape["points"]]
        kind = shape.get("shape_type") or "polygon"
        if kind == "mask":
            inside = Image.fromarray(decode_mask(base64.b64decode(shape["mask"])))
            image.paste(1, (int(points[0][0]), int(points[0][1])), inside)
        elif kind == "rectangle":
            draw.rectangle([*np.min(points, axis=0), *np.max(points, axis=0)], 1)
        elif kind == "circle":
            draw.circle(points[0], float(np.hypot(*np.subtract(points[1], points[0]))), 1)
        elif kind in ("line", "linestrip", "point", "points"):
            draw.line(points * ("line" in kind), 1, thickness)
            for point in points:
                draw.circle(point, thickness / 2, 1)
        else:
            draw.polygon(points, 1)
    return encode_mask(np.asarray(image))
