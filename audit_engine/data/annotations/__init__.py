"""Reading what annotation tools export: labelme, COCO, Label Studio, CVAT, Pascal VOC and YOLO."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from audit_engine.base.errors import InputError
from audit_engine.base.files import read_bytes
from audit_engine.data.annotations.json_formats import read_coco, read_label_studio, read_labelme
from audit_engine.data.annotations.shapes import Annotations, reading
from audit_engine.data.annotations.xml_formats import read_cvat, read_voc
from audit_engine.data.annotations.yolo import read_yolo
from audit_engine.schema.record import read_json

_Reader = Callable[[Any, Path, str], Annotations | None]
"""Takes the parsed file, its path, and its name within the folder without the suffix."""
_READERS: dict[str, Sequence[_Reader]] = {
    ".json": (read_labelme, read_coco, read_label_studio),
    ".xml": (read_cvat, read_voc),
}
_SIGNS = (b'"shapes"', b'"annotation', b'"images"', b"<annotation")
_REMEDY = "Export it again, or move it out of the folder."


def read_annotations(path: Path) -> Annotations | None:
    """Read an annotation file, or all those of one format in a folder. None if there are none."""
    folder, is_file = path.parent if path.is_file() else path, path.is_file()
    files = [path] if is_file else sorted(_visible_files(path))
    for suffix, readers in _READERS.items():
        own = (file for file in files if file.suffix.lower() == suffix)
        parsed = {file: _parsed(file) for file in own if is_file or _may_be_annotations(file)}
        for reader in readers:
            found = []
            for file, content in parsed.items():
                with reading(file):
                    name = file.relative_to(folder).with_suffix("").as_posix()
                    found.append(reader(content, file, name))
            if parts := [each for each in found if each]:
                drawings = [drawing for each in parts for drawing in each.drawings]
                return Annotations(drawings, {name for each in parts for name in each.declared})
    return None if is_file else read_yolo(folder, [f for f in files if f.suffix.lower() == ".txt"])


def _visible_files(folder: Path) -> Iterator[Path]:
    for file in folder.rglob("*"):
        if file.suffix.lower() in (*_READERS, ".txt") and file.is_file():
            parts = file.relative_to(folder).parts
            if not any(part.startswith(".") or part == "__MACOSX" for part in parts):
                yield file


def _may_be_annotations(file: Path) -> bool:
    content = read_bytes(file, "annotation file").replace(b"\0", b"")
    return any(sign in content for sign in _SIGNS)


def _parsed(file: Path) -> Any:
    if file.suffix.lower() == ".json":
        return read_json(file, what="annotation file", remedy=_REMEDY)
    try:
        return ElementTree.fromstring(read_bytes(file, "annotation file"))
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise InputError(
            f"The annotation file {file} is not valid XML: {error}.", _REMEDY
        ) from error
