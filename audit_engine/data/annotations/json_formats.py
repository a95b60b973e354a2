"""labelme, COCO and Label Studio. Each reader returns None for a file that is not its own."""

import base64
import io
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
from PIL import Image, ImageDraw
from pycocotools import mask as coco

from audit_engine.base.arrays import Mask
from audit_engine.base.names import without_suffix
from audit_engine.data.annotations import shapes
from audit_engine.data.annotations.shapes import Annotations, Drawing, Shape
from audit_engine.data.masks import decode_mask

UNLABELLED = "unlabelled"


def read_labelme(saved: Any, file: Path, name: str) -> Annotations | None:
    if not isinstance(saved, dict) or "shapes" not in saved:
        return None
    drawn = [(str(shape["label"]), partial(_labelme_shape, shape)) for shape in saved["shapes"]]
    size = (int(saved["imageHeight"]), int(saved["imageWidth"]))
    return Annotations([Drawing(file, f"{name}.png", drawn, size, saved.get("imagePath") or "")])


def read_coco(saved: Any, file: Path, _name: str) -> Annotations | None:
    if not isinstance(saved, dict) or not {"images", "annotations"} <= saved.keys():
        return None
    names = {str(each["id"]): str(each["name"]) for each in saved.get("categories", ())}
    drawn: dict[str, list[tuple[str, Shape]]] = defaultdict(list)
    for each in saved["annotations"]:
        label = names.get(kind := str(each.get("category_id", UNLABELLED)), kind)
        drawn[str(each["image_id"])] += [(label, shape) for shape in _coco_shapes(each)]
    boxes = [each["bbox"] for each in saved["annotations"] if each.get("bbox")]
    if (
        boxes
        and all(0 <= float(number) <= 1 for box in boxes for number in box)
        and any(float(box[2]) % 1 for box in boxes)
    ):
        raise ValueError("their boxes are fractions of the image, where COCO's are in pixels")
    drawings = [
        Drawing(
            file,
            image["file_name"],
            drawn[str(image["id"])],
            (int(image.get("height") or 0), int(image.get("width") or 0)),
        )
        for image in saved["images"]
    ]
    return Annotations(drawings, names.values())


def read_label_studio(saved: Any, file: Path, _name: str) -> Annotations | None:
    """Read the full export or the minimal one. A task that nobody finished is not reviewed."""
    tasks = saved if isinstance(saved, list) else [saved]
    signs = {"annotations", "annotation_id"}
    if not any(isinstance(task, dict) and signs & task.keys() for task in tasks):
        return None
    drawings = []
    for task in tasks:
        texts = (v for v in task.get("data", task).values() if isinstance(v, str))
        addresses = (unquote(text.rpartition("?d=")[2].partition("?")[0]) for text in texts)
        image = next((each for each in addresses if without_suffix(each) != each), None)
        done = [each for each in task.get("annotations", ()) if not each.get("was_cancelled")]
        regions = [result | result.get("value", {}) for each in done for result in each["result"]]
        if "annotation_id" in task:
            lists = (value for value in task.values() if isinstance(value, list))
            regions = [region for value in lists for region in value if isinstance(region, dict)]
        regions = [region for region in regions if region.keys() & {"x", "points", "rle"}]
        if image and (done or task.get("annotation_id")):
            sizes = ((each["original_height"], each["original_width"]) for each in regions)
            drawings.append(Drawing(file, image, list(_studio_shapes(regions)), next(sizes, None)))
    return Annotations(drawings)


def _labelme_shape(shape: Any, height: int, width: int) -> Mask:
    image = Image.new("1", (width, height))
    draw, thickness = ImageDraw.Draw(image), shapes.brush(height, width)
    points = [(float(x), float(y)) for x, y in shape["points"]]
    kind = shape.get("shape_type") or "polygon"
    if kind == "mask":
        inside = partial(decode_mask, base64.b64decode(shape["mask"]))
        return shapes.bitmap(inside, int(points[0][0]), int(points[0][1]))(height, width)
    if kind == "rectangle":
        draw.rectangle([*np.min(points, axis=0), *np.max(points, axis=0)], 1)
    elif kind == "circle":
        draw.circle(points[0], float(np.hypot(*np.subtract(points[1], points[0]))), 1)
    elif kind in ("line", "linestrip", "point", "points"):
        draw.line(points * ("line" in kind), 1, thickness)
        for point in points:
            draw.circle(point, thickness / 2, 1)
    else:
        draw.polygon(points, 1)
    return np.asarray(image)


def _coco_shapes(annotation: Any) -> list[Shape]:
    """Return the outline if there is one, and otherwise the box."""
    outline, box = annotation.get("segmentation") or [], annotation.get("bbox")
    if isinstance(outline, dict):
        return [partial(_coco_runs, outline)]
    parts = [outline] if outline and not isinstance(outline[0], list) else outline
    if polygons := [shapes.polygon(part) for part in parts if len(part) >= 6]:
        return polygons
    if not box:
        return [shapes.polygon(part) for part in parts if part]
    corners = shapes.box_corners(*map(float, box[:4]))
    degrees = (annotation.get("attributes") or {}).get("rotation", 0)  # As CVAT writes it.
    return [shapes.polygon(shapes.turned(corners, float(degrees), corners.mean(axis=0)))]


def _coco_runs(runs: Any, height: int, width: int) -> Mask:
    if tuple(runs["size"]) != (height, width):
        raise ValueError("a mask is not the size of its image")
    if isinstance(runs["counts"], list):
        runs = coco.frPyObjects(runs, height, width)
    return np.asarray(coco.decode(runs) > 0)


def _studio_shapes(regions: list[Any]) -> Iterator[tuple[str, Shape]]:
    """Yield each region under each of its labels. A region and its labels can be two entries."""

    def labels(region: Any) -> list[str]:
        return [str(v) for key, each in region.items() if key.endswith("labels") for v in each]

    labelled = {region.get("id") for region in regions if labels(region)}
    for region in regions:
        for label in labels(region) or [UNLABELLED] * (region.get("id", 0) not in labelled):
            yield label, partial(_studio_shape, region)


def _studio_shape(region: Any, height: int, width: int) -> Mask:
    """Draw a region, whose positions are percentages of the image."""
    if "rle" in region:
        return _studio_runs(bytes(region["rle"]), height, width)
    if "points" in region:
        return shapes.polygon(region["points"], unit=100)(height, width)
    scale, start = np.array([width, height]) / 100, (region["x"], region["y"])
    if "radiusX" in region:
        corners = shapes.ellipse_corners(*start, region["radiusX"], region["radiusY"])
    elif "height" in region:
        corners = shapes.box_corners(*start, region["width"], region["height"])
    else:
        return shapes.line(start, unit=100)(height, width)
    corners = shapes.turned(corners * scale, region.get("rotation") or 0, start * scale)
    return shapes.polygon(corners)(height, width)


def _studio_runs(packed: bytes, height: int, width: int) -> Mask:
    """Decode a brush: runs of RGBA values, packed bit by bit, of which the opacity is the mask."""
    bits = io.StringIO(f"{int.from_bytes(packed):0{8 * len(packed)}b}")

    def number(size: int) -> int:
        return int(bits.read(size), 2)

    if number(32) != 4 * height * width:
        raise ValueError("a brush stroke is not the size of its image")
    value_size, count_sizes = number(5) + 1, [number(4) + 1 for _ in range(4)]
    values, done = np.zeros(4 * height * width, dtype=bool), 0
    while done < len(values):
        is_run, count = number(1), 1 + number(count_sizes[number(2)])
        values[done : done + count] = [number(value_size) for _ in range(1 if is_run else count)]
        done += count
    return values[3::4].reshape(height, width)
