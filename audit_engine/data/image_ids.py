"""Finding the images that a table's row means where it names a study or a patient, not a file."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from audit_engine.base.names import plain, without_suffix
from audit_engine.base.progress import SILENT, Progress
from audit_engine.data.decoding import is_dicom, read_header
from audit_engine.data.identifiers import patient_rank
from audit_engine.data.image import DICOM_IDS, Header, ImageError

FOLDER = "folder name"


class Headers:
    """Reads each image's header once, though a table may need its ids before the set needs it."""

    def __init__(self, folder: Path, progress: Progress = SILENT) -> None:
        self._folder, self._progress = folder, progress
        self._read: dict[str, Header] = {}

    def ids(self, name: str) -> Mapping[str, str]:
        """Return an image's DICOM ids by tag. A damaged one is listed later, with its reason."""
        self._progress(0)
        if not is_dicom(self._folder / name):
            return {}
        with suppress(ImageError):
            return self._read.setdefault(name, read_header(self._folder / name)).ids
        return {}

    def take(self, name: str) -> Header:
        """Return the header. Raises ImageError."""
        return self._read.pop(name, None) or read_header(self._folder / name)


class IdIndex:
    """The images that have each value of one kind of id."""

    def __init__(self, kind: str) -> None:
        self.kind = kind
        self._images: dict[str, list[str]] = defaultdict(list)
        self._padded: dict[str, set[str]] = defaultdict(set)

    def __len__(self) -> int:
        return len(self._images)

    def suits(self, heading: str) -> bool:
        """Return whether a column could hold this kind, unless its heading names another."""
        if self.kind != FOLDER and patient_rank(heading) == 0:
            return self.kind == DICOM_IDS["PatientID"]
        is_accession = "accession" in plain(heading)
        return not is_accession or self.kind in (DICOM_IDS["AccessionNumber"], FOLDER)

    def add(self, value: str, image: str) -> None:
        if key := plain(value):
            self._images[key].append(image)
            self._padded[key.lstrip("0")].add(key)

    def find(self, cell: str) -> tuple[list[str], int]:
        """Return the images, as `ImageIndex.find` does. A spreadsheet strips 0042 to 42."""
        key = plain(re.sub(r"^(\d+)[.,]0$", r"\1", without_suffix(cell)))
        if key not in self._images and key.isdecimal() and len(self._padded.get(key, ())) == 1:
            (key,) = self._padded[key]
        return self._images.get(key, []), 0


def id_indexes(names: Sequence[str], headers: Headers) -> list[IdIndex]:
    """Return an index for each kind of id, the most specific first, and last the folders' names."""
    indexes, folders = {tag: IdIndex(kind) for tag, kind in DICOM_IDS.items()}, IdIndex(FOLDER)
    for name in names:
        for tag, value in headers.ids(name).items():
            indexes[tag].add(value, name)
        for folder in dict.fromkeys(name.split("/")[:-1]):
            if any(map(str.isdigit, folder)):  # A class's folder is no id.
                folders.add(folder, name)
    return [*indexes.values(), folders]
