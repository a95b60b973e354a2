"""YOLO: a text file of boxes or polygons for each image, and a list of the classes' names."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from audit_engine.base.files import read_bytes
from audit_engine.data.annotations import shapes
from audit_engine.data.annotations.shapes import Annotations, Drawing, Shape
from audit_engine.data.scan import list_images

_FIRST_LINE = re.compile(r"\s*(\d+(\.0*)?([ \t]+[-+.\de]+){4,}\s*(\n|$)|$)")
_NAME_FILES = ("classes.txt", "*.names", "*.yaml", "*.yml")


def read_yolo(folder: Path, files: Sequence[Path]) -> Annotations | None:
    """Read the label files among `files`. An image in the export that has none is free."""
    texts = {file: text for file in files if _FIRST_LINE.match(text := _text(file))}
    if not any(text.strip() for text in texts.values()):
        return None
    (names, has_keypoints), drawings = _settings(folder, next(iter(texts))), []
    end = 5 if has_keypoints else None
    for file, text in texts.items():
        with shapes.reading(file):
            rows = [
                [float(each) for each in row.split()] for row in text.splitlines() if row.strip()
            ]
            drawn = [(names.get(int(row[0]), str(int(row[0]))), _shape(row[1:end])) for row in rows]
        drawings.append(
            Drawing(file, f"{file.relative_to(folder).with_suffix('').as_posix()}.png", drawn)
        )
    stems = {file.stem for file in texts}
    for image in list_images(folder).names:
        if "images" in image.split("/")[:-1] and Path(image).stem not in stems:
            drawings.append(Drawing(folder, image, ()))
    return Annotations(drawings, names.values())


def _shape(numbers: Sequence[float]) -> Shape:
    """Return a box from its centre and size, or a polygon. A last odd number is a confidence."""
    if max(numbers) > 1.5:
        raise ValueError("their positions are not fractions of the image, as YOLO's are")
    if len(numbers) >= 6:
        return shapes.polygon(numbers[: len(numbers) // 2 * 2], unit=1)
    x, y, width, height = numbers[:4]
    return shapes.polygon(shapes.box_corners(x - width / 2, y - height / 2, width, height), unit=1)


def _settings(folder: Path, label_file: Path) -> tuple[dict[int, str], bool]:
    """Return the nearest list of names, and whether each box is followed by keypoints.

    The list lies above `labels`, which may be the chosen folder.
    """
    places = [p for p in label_file.absolute().parents if p.is_relative_to(folder.absolute())]
    places += folder.absolute().parents[:2] if "labels" in folder.absolute().parts[-2:] else []
    for file in (f for place in places for kind in _NAME_FILES for f in sorted(place.glob(kind))):
        with shapes.reading(file):
            is_yaml = file.suffix in (".yaml", ".yml")
            settings = _yaml(file) if is_yaml else {"names": _text(file).splitlines()}
            if names := settings.get("names"):
                pairs = names.items() if isinstance(names, dict) else enumerate(names)
                return {int(at): str(name).strip() for at, name in pairs}, "kpt_shape" in settings
    return {}, False


def _yaml(file: Path) -> dict[str, Any]:
    try:
        settings = yaml.safe_load(_text(file))
    except yaml.YAMLError as error:
        raise ValueError("it is not valid YAML") from error
    return settings if isinstance(settings, dict) else {}


def _text(file: Path) -> str:
    return read_bytes(file, "annotation file").decode("utf-8-sig", errors="replace")
