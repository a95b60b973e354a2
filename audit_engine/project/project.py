"""A project folder: opening it, saving it, and its runs."""

import hashlib
import itertools
import re
import unicodedata
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

import filelock

from audit_engine.base.errors import InputError, os_reason
from audit_engine.base.files import write_atomically
from audit_engine.base.saving import recover
from audit_engine.project.mask_folder import MaskFolder, MaskKey, MaskSummary
from audit_engine.schema import (
    COMPARISON_FILE,
    REPAIR_FILE,
    RESULT_FILE,
    SECOND_READER,
    TRAINING_SET,
    AuditResult,
)
from audit_engine.schema.pack import PACK_SUFFIX, InputKind
from audit_engine.schema.project import PROJECT_FORMAT, CueEntry, CueKind, ProjectState
from audit_engine.schema.record import read_json, refuse_newer_format
from audit_engine.schema.settings import Criteria, Settings, criteria_of
from audit_engine.schema.sources import ImageSource, MaskSource
from audit_engine.spec import AuditSpec, require_distinct

PROJECT_FILE = "project.json"
FINGERPRINT_FILE = "inputs.sha256"
FINISH_SET_UP = "Open it in the window and finish the Set up step."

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
        self.masks = MaskFolder(self.folder / "masks")
        self._lock = filelock.FileLock(self.folder / ".lock", thread_local=False)

    @classmethod
    def open(cls, path: Path) -> "Project":
        """Open a project, given its folder or its project.json."""
        file = path if path.name == PROJECT_FILE else path / PROJECT_FILE
        if path.suffix == PACK_SUFFIX and path.is_file():
            raise InputError(
                f"{path.name} is a packed project.",
                "Unpack it first.",
                "cuecheck unpack FILE --out DIR",
            )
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
        """Return a path as project.json keeps it."""
        path = path.absolute()
        # The project's folder may be reached by another name, as through a network drive's letter.
        home = next((each for each in (path, *path.parents) if each.resolve() == self.folder), None)
        return path.relative_to(home).as_posix() if home else str(path)

    def inputs(self) -> dict[str, InputKind]:
        """Return the stored path of each input, with its kind."""

        def without_label(path: str) -> str:
            return path if self.locate(path).exists() else path.rpartition("#")[0] or path

        state = self.state
        sets = (*state.external, *filter(None, [state.training]))
        models = (None if state.closed else state.model, *(each.model for each in state.rivals))
        paths: dict[InputKind, tuple[str | None, ...]] = {
            "masks": tuple(map(without_label, state.training_masks.values())),
            "images": (state.data, *(each.data for each in sets)),
            "model": models,
            "table": (state.labels, state.scores, *(each.labels for each in sets)),
        }
        return {path: kind for kind, listed in paths.items() for path in listed if path}

    def new_cue(self, name: str, kind: CueKind) -> CueEntry:
        """Return an entry with an unused colour, and a folder that no cue has had, deleted ones
        too.
        """
        letters = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode().lower()
        slug = re.sub(r"[^a-z0-9]+", "-", letters)[:30].strip("-") or "cue"
        taken = {cue.id for cue in self.state.cues}
        # The number also keeps clear of names that Windows reserves, such as "aux".
        ids = (f"{slug}-{number}" for number in itertools.count(1))
        free = next(i for i in ids if i not in taken and not (self.masks.folder / i).exists())
        colours = [cue.colour for cue in self.state.cues]
        return CueEntry(id=free, name=name, colour=min(_COLOURS, key=colours.count), kind=kind)

    def is_current(self, run: Path, masks: Mapping[MaskKey, MaskSummary]) -> bool:
        """Return whether the masks and settings are those of the run.

        Version 0.1 counted the title in a run's fingerprint.
        """
        file = run / FINGERPRINT_FILE
        saved = file.read_text("ascii", errors="replace").strip() if file.is_file() else None
        kind = run.parent.name
        return any(saved == self.fingerprint(masks, kind, titled=each) for each in (False, True))

    def fingerprint(
        self, masks: Mapping[MaskKey, MaskSummary], kind: str = "runs", *, titled: bool = False
    ) -> str:
        """Return a digest that changes whenever a new audit's figures could differ by the user's
        doing.
        """
        printing = {"report", "sample", "cache"} | (set() if titled else {"title"})
        unused = ["view", "format", "rivals", "first_criteria", "moved"]
        unused += ["training_masks"] if kind != "repairs" else []
        left_out: dict[str, Any] = {**dict.fromkeys(unused, True), "settings": printing}
        unmoved = self.state.with_paths(self.state.moved)
        state = unmoved.model_dump_json(exclude=left_out, exclude_defaults=True)
        state = state.replace(',"settings":{}', "")
        cues = {cue.id for cue in self.state.cues}
        others = [SECOND_READER, *([TRAINING_SET] if kind == "repairs" else [])]
        others += [each.name for each in self.state.external]
        cues |= {cue.in_set(name).id for cue in self.state.cues for name in others}
        lines = sorted(f"{k.cue}/{k.image} {m.digest}" for k, m in masks.items() if k.cue in cues)
        return hashlib.sha256("\n".join([state, *lines]).encode()).hexdigest()

    def runs(self, kind: RunKind = "runs") -> list[Path]:
        """Return the finished ones, oldest first."""
        results = (self.folder / kind).glob(f"[!.]*/{_RESULT_FILES[kind]}")
        return sorted(result.parent for result in results)

    def next_run(self, kind: RunKind = "runs") -> Path:
        """Return the folder for a new run. Its number keeps the order if the clock is wrong."""
        for folder in (self.folder / kind).glob("[!.]*/"):
            recover(folder)
            with suppress(OSError):  # It fails unless a killed run has left the folder empty.
                folder.rmdir()
        numbers = (run.name.partition("_")[0] for run in (self.folder / kind).glob("*"))
        last = max((int(number) for number in numbers if number.isdecimal()), default=0)
        return self.folder / kind / f"{last + 1:04}_{datetime.now(UTC):%Y-%m-%d}"

    def located(self, source: ImageSource) -> ImageSource:
        """Return one of the project's sets with its paths made whole."""
        table = self.locate(source.labels) if source.labels else None
        return ImageSource.at(source.name, self.locate(source.data), table)

    def spec(self, *, trusted: bool = False, accept_guess: bool = False) -> AuditSpec:
        """Return the audit that the project describes. A project itself never grants trust."""
        state = self.state
        if not state.data:
            raise InputError("The project has no image folder yet.", FINISH_SET_UP)
        cues = [cue for cue in state.cues if cue.kind != "anatomy"]
        require_distinct("cue", (cue.name for cue in cues))
        require_distinct("set", (each.name for each in state.external))
        model, training = state.scores if state.closed else state.model, state.training
        spec = AuditSpec.of(
            model=self.locate(model) if model else None,
            card=None if state.closed else state.card,
            data=self.locate(state.data),
            labels=self.locate(state.labels) if state.labels else None,
            cues={cue.name: self.masks.source(cue) for cue in cues},
            anatomy=next((self.masks.source(c) for c in state.cues if c.kind == "anatomy"), None),
            external={each.name: self.locate(each.data) for each in state.external},
            external_labels={e.name: self.locate(e.labels) for e in state.external if e.labels},
            train=self.locate(training.data) if training else None,
            train_labels=self.locate(training.labels) if training and training.labels else None,
            settings=state.settings,
            trust_model=trusted,
            accept_guess=accept_guess,
            closed=state.closed,
            synthetic=state.synthetic,
        )
        return replace(spec, first_criteria=self.first_criteria())

    def first_criteria(self) -> Criteria | None:
        """Return the criteria that were in force at the first result, if there has been one.

        Earlier releases did not note them, but their oldest audit has them.
        """
        if self.state.first_criteria or not (runs := self.runs()):
            return self.state.first_criteria
        try:
            return criteria_of(AuditResult.load(runs[0]).settings)
        except InputError:  # Nothing can then be shown to have come first.
            return criteria_of(Settings())

    def training_spec(self, *, trusted: bool = False) -> AuditSpec:
        """Return the spec with the training masks, for a repair or a data fix.

        With no training images chosen, they are that part of the audited folder.
        """
        spec, folders = self.spec(trusted=trusted), self.state.training_masks
        masks = (
            MaskSource.at(c.name, self.locate(folders[c.id]))
            for c in self.state.cues
            if c.id in folders
        )
        training = spec.training or ImageSource.at(TRAINING_SET, spec.images.folder)
        return replace(spec, training=training, training_masks=tuple(masks))


def is_vacant(folder: Path) -> bool:
    return not folder.exists() or (folder.is_dir() and not any(folder.iterdir()))
