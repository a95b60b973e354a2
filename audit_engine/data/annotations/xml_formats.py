"""CVAT and Pascal VOC. Each reader returns None for a file that is not its own."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from audit_engine.base.arrays import Mask
from audit_engine.data.annotations import shapes
from audit_engine.data.annotations.shapes import Annotations, Drawing, Shape
from audit_engine.data.image import MAX_PIXELS


def read_cvat(root: Element, file: Path, _name: str) -> Annotations | None:
    if root.tag != "annotations":
        return None
    if root.find("track") is not None:
        raise ValueError('they are for a video, where "CVAT for images" is needed')
    drawings = [
        Drawing(
            file,
            image.attrib["name"],
            [(each.attrib["label"], _cvat_shape(each)) for each in image if each.tag != "tag"],
            (int(image.get("height", 0)), int(image.get("width", 0))),
        )
        for image in root.iterfind("image")
    ]
    return Annotations(drawings, [name.text or "" for name in root.iterfind("meta//label/name")])


def read_voc(root: Element, file: Path, name: str) -> Annotations | None:
    """Read one image's boxes. Its own name outranks the recorded one, which is often stale."""
    if root.tag != "annotation":
        return None

    def numbers(parent: Element, *tags: str) -> list[float]:
        return [float((parent.findtext(tag) or "").replace(",", ".")) for tag in tags]

    def outline(item: Element) -> Shape:
        if corners := [numbers(point, "x", "y") for point in item.iterfind("polygon/pt")]:
            return shapes.polygon(corners)
        if tags := [f"polygon/{each.tag}" for each in item.iterfind("polygon/*")][2:]:
            return shapes.polygon(numbers(item, "polygon/x1", "polygon/y1", *tags))  # Roboflow's.
        sides = ("xmin", "ymin", "xmax", "ymax")
        left, top, right, bottom = numbers(item, *(f"bndbox/{side}" for side in sides))
        # VOC counts pixels from 1, and includes both ends.
        return shapes.polygon(
            shapes.box_corners(left - 1, top - 1, right - left + 1, bottom - top + 1)
        )

    drawn = [((o.findtext("name") or "").strip(), outline(o)) for o in root.iterfind("object")]
    height, width = (int(float(root.findtext(f"size/{s}") or 0)) for s in ("height", "width"))
    recorded = (root.findtext("filename") or "").strip()
    return Annotations([Drawing(file, f"{name}.png", drawn, (height, width), recorded)])


def _cvat_shape(shape: Element) -> Shape:
    def numbers(*names: str) -> list[float]:
        return [float(shape.attrib[name]) for name in names]

    if shape.tag == "mask":
        left, top = map(int, numbers("left", "top"))
        return shapes.bitmap(partial(_cvat_runs, shape.attrib), left, top)
    if shape.tag in ("polygon", "polyline", "points"):
        points = [pair.split(",") for pair in shape.attrib["points"].split(";")]
        is_line = shape.tag == "polyline"
        return (
            shapes.polygon(points)
            if shape.tag == "polygon"
            else shapes.line(points, joined=is_line)
        )
    if shape.tag == "box":
        x, y, right, bottom = numbers("xtl", "ytl", "xbr", "ybr")
        corners = shapes.box_corners(x, y, right - x, bottom - y)
    elif shape.tag == "ellipse":
        corners = shapes.ellipse_corners(*numbers("cx", "cy", "rx", "ry"))
    else:
        return partial(_unsupported, shape.tag)
    degrees = float(shape.get("rotation", 0))
    return shapes.polygon(shapes.turned(corners, degrees, corners.mean(axis=0)))


def _cvat_runs(attributes: Mapping[str, str]) -> Mask:
    """Decode a brush: the lengths of runs along the rows of its box, an empty one first."""
    runs = np.array(attributes["rle"].split(","), dtype=np.int64)
    height, width = int(attributes["height"]), int(attributes["width"])
    if runs.sum() != height * width or height * width > MAX_PIXELS:
        raise ValueError("a mask is not the size of its box")
    return np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(height, width)


def _unsupported(kind: str, _height: int, _width: int) -> Mask:
    raise ValueError(f"a {kind} is not a shape that marks a region")
