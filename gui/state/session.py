"""Everything that the pages know about the open project."""

from pathlib import Path

from PySide6.QtCore import QObject, Signal

from audit_engine.base.errors import InputError
from audit_engine.base.files import unused_folder
from audit_engine.project.project import Project
from audit_engine.schema.project import CueEntry

from .document import Document
from .finder import Finder
from .inputs import Inputs
from .marking import Marking
from .runs import Runs
from .supervisor import Supervisor


class Session(Document):
    """The document, with what has been read of its inputs and the state of its audits."""

    singled_out = Signal(list, str, str)
    """The user has picked these images for what the model said of them. With one to open, and words
    for what they are."""
    revealed = Signal(list)
    """The user has been shown what the model says of these images."""

    def __init__(self, project: Project, worker: Supervisor, parent: QObject) -> None:
        super().__init__(project, worker, parent)
        self.inputs = Inputs(self)
        self.runs = Runs(self, self.inputs)
        self.marking = Marking(self, self.inputs)
        self.finder = Finder(self, self.marking)
        self.inputs.reload()

    @property
    def painted_cues(self) -> list[CueEntry]:
        cues = (cue for cue in self.state.cues if cue.kind != "anatomy")
        counts = ((cue, self.marks.counts(cue, self.inputs.position)) for cue in cues)
        return [cue for cue, count in counts if count["marked"] or count["proposed"]]

    def export_folder(self, inside: Path, name: str) -> Path:
        """Return a new folder, and never one among the images. Raises InputError."""
        sets = (entry.data for entry in self.inputs.other_sets.entries)
        folders = filter(None, map(self.path, (self.state.data, *sets)))
        if any(inside.resolve().is_relative_to(folder.resolve()) for folder in folders):
            raise InputError("Nothing is ever saved among the images.", "Choose another folder.")
        return unused_folder(inside, name)

    def close(self) -> None:
        self.runs.cancel()
        self.inputs.abandon_scan()
        self.marks.stop_offers()
        self.worker.forget_jobs()
        self.project.unlock()
