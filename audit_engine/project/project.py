"""A project folder: opening it, saving it, and its runs."""

import hashlib
import itertools
import re
import shutil
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

import filelock

from audit_engine.base.errors import InputError, os_reason
from audit_engine.base.files import write_atomically
from audit_engine.data.sets import SetSource
from audit_engine.project.mask_store import MaskKey, MaskStore, MaskSummary
from audit_engine.schema import COMPARISON_FILE, REPAIR_FILE, RESULT_FILE
from audit_engine.schema.project import PROJECT_FORMAT, CueEntry, CueKind, ProjectState, SetEntry
from audit_engine.schema.record import read_json, refuse_newer_format

PROJECT_FILE = "project.json"
FINGERPRINT_FILE = "inputs.sha256"

RunKind = Literal["runs", "comparisons", "repairs"]

_RESULT_FILES: dict[RunKind, str] = {
    "runs": RESULT_FILE,
    "comparisons": COMPARISON_FILE,
    "repairs": REPAIR_FILE,
}
_COLOURS = ("#00c2e0", "#ffc400", "#ff5fc8", "#7c9bff", "#ff7a33", "#b6e336", "#c58bff", "#2fe0b0")


class Project:
    """Reading needs no lock. Call `lock` before writing, so that there is one writer at a time."""

    def __init__(self, folder: Path, state: ProjectState) -> None:
        self.folder = folder.resolve()
        self.state = state
        self.masks = MaskStore(self.folder / "masks")
        self._lock = filelock.FileLock(self.folder / ".lock", thread_local=False)

    @classmethod
    def open(cls, path: Path) -> "Project":
        """`path` is the folder or its project.json."""
        file = path if path.name == PROJECT_FILE else path / PROJECT_FILE
        if not file.is_file():
            raise InputError(
                f"{path} is not a CueCheck project: it holds no {PROJECT_FILE}.",
                "Choose a project's folder, or start a new audit.",
            )
        remedy = "The project was left as it is, masks included. Restore the file from a backup."
        values = read_json(file, what="project file", remedy=remedy)
        refuse_newer_format(values, PROJECT_FORMAT, file)
        if not isinstance(values, dict) or "format" not in values:
            raise InputError(f"{file} is not a CueCheck project file.", remedy)
        state = ProjectState.checked(values, what=f"The project file {file}", remedy=remedy)
        return cls(file.parent, state)

    @classmethod
    def create(cls, folder: Path) -> "Project":
        if not is_vacant(folder):
            raise InputError(f"{folder} is not empty.", "Choose a new or empty folder.")
        project = cls(folder, ProjectState())
        project.save()
        return project

    def lock(self) -> None:
        try:
            self._lock.acquire(timeout=0)
        except filelock.Timeout as error:
            raise InputError(
                f"The project {self.folder.name} is open in another CueCheck window.",
                "Use that window, or close it first.",
            ) from error
        except OSError as error:
            raise InputError(
                f"The project {self.folder} cannot be written to: {os_reason(error)}.",
                "Copy it to a folder where you may save files, and open the copy.",
            ) from error

    def unlock(self) -> None:
        self._lock.release()

    def save(self) -> None:
        write_atomically(self.folder / PROJECT_FILE, self.state.as_json())

    def locate(self, stored: str) -> Path:
        return self.folder / stored

    def stored(self, path: Path) -> str:
        """A path as project.json keeps it."""
        path = path.absolute()
        inside = path.is_relative_to(self.folder)
        return path.relative_to(self.folder).as_posix() if inside else str(path)

    def new_cue(self, name: str, kind: CueKind) -> CueEntry:
        """An entry with an unused colour, and a folder that no cue has had, deleted ones too."""
        letters = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode().lower()
        slug = re.sub(r"[^a-z0-9]+", "-", letters)[:30].strip("-") or "cue"
        taken = {cue.id for cue in self.state.cues}
        # The number also keeps clear of names that Windows reserves, such as "aux".
        ids = (f"{slug}-{number}" for number in itertools.count(1))
        free = next(i for i in ids if i not in taken and not (self.masks.folder / i).exists())
        colours = [cue.colour for cue in self.state.cues]
        return CueEntry(id=free, name=name, colour=min(_COLOURS, key=colours.count), kind=kind)

    def is_current(self, run: Path, masks: Mapping[MaskKey, MaskSummary]) -> bool:
        """Version 0.1 counted the title in a run's fingerprint."""
        file = run / FINGERPRINT_FILE
        saved = file.read_text(errors="replace").strip() if file.is_file() else None
        kind = run.parent.name
        return any(saved == self.fingerprint(masks, kind, titled=each) for each in (False, True))

    def fingerprint(
        self, masks: Mapping[MaskKey, MaskSummary], kind: str = "runs", *, titled: bool = False
    ) -> str:
        """Changes whenever a new audit's figures could differ by the user's doing."""
        printing = {"report", "sample", "cache"} | (set() if titled else {"title"})
        unused = ["view", "format", "rivals", *["training_masks"] * (kind != "repairs")]
        left_out: dict[str, Any] = {**dict.fromkeys(unused, True), "settings": printing}
        state = self.state.model_dump_json(exclude=left_out, exclude_defaults=True)
        state = state.replace(',"settings":{}', "")
        cues = {cue.id for cue in self.state.cues}
        lines = sorted(f"{k.cue}/{k.image} {m.digest}" for k, m in masks.items() if k.cue in cues)
        return hashlib.sha256("\n".join([state, *lines]).encode()).hexdigest()

    def runs(self, kind: RunKind = "runs") -> list[Path]:
        """Finished ones, oldest first. Each is written under a hidden name and then renamed."""
        results = (self.folder / kind).glob(f"[!.]*/{_RESULT_FILES[kind]}")
        return sorted(result.parent for result in results)

    @contextmanager
    def new_run(self, kind: RunKind = "runs") -> Iterator[tuple[Path, Path]]:
        """A folder to write in, and the name that it gets once all went well.

        Runs are numbered, so that their order survives a wrong clock.
        """
        numbers = (run.name.partition("_")[0] for run in (self.folder / kind).glob("*"))
        last = max((int(number) for number in numbers if number.isdecimal()), default=0)
        run = self.folder / kind / f"{last + 1:04}_{datetime.now(UTC):%Y-%m-%d}"
        draft = run.with_name(".unfinished")
        shutil.rmtree(draft, ignore_errors=True)  # What a killed run left.
        fingerprint = self.fingerprint(self.masks.summaries(), kind)
        try:
            yield draft, run
            write_atomically(draft / FINGERPRINT_FILE, fingerprint.encode())
            draft.rename(run)
        finally:
            shutil.rmtree(draft, ignore_errors=True)

    def set_source(self, entry: SetEntry) -> SetSource:
        table = self.locate(entry.labels) if entry.labels else None
        return SetSource(entry.name, self.locate(entry.data), table)


def is_vacant(folder: Path) -> bool:
    return not folder.exists() or (folder.is_dir() and not any(folder.iterdir()))
