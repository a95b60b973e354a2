"""Where projects are kept unless the user chooses otherwise, and which were opened lately."""

import contextlib
import shutil
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from audit_engine.base.errors import InputError
from audit_engine.base.files import unused_folder, write_atomically
from audit_engine.base.folders import app_folder
from audit_engine.project.project import PROJECT_FILE, Project
from audit_engine.schema.project import ProjectState

_ELSEWHERE, _MOST_ELSEWHERE = "recent-projects.txt", 20


@dataclass(frozen=True)
class Recent:
    folder: Path
    changed: date
    state: ProjectState | None
    """None where it cannot be read. Opening it then says why."""


def projects_folder() -> Path:
    return app_folder() / "projects"


def demo_folder() -> Path:
    return projects_folder() / "Demo"


def new_project_folder() -> Path:
    return unused_folder(projects_folder(), f"Audit {date.today()}")


def note_opened(project: Project) -> None:
    """Add a project that is kept elsewhere to the recent ones. That list may fail to be saved."""
    if project.folder.parent != projects_folder().resolve():
        folders = list(dict.fromkeys([project.folder, *_elsewhere()]))[:_MOST_ELSEWHERE]
        text = "\n".join(map(str, folders)).encode(errors="surrogateescape")
        with contextlib.suppress(InputError):
            write_atomically(app_folder() / _ELSEWHERE, text)


def discard_if_blank(project: Project) -> None:
    """Delete a new project in which nothing was chosen."""
    if project.folder.parent == projects_folder().resolve() and project.folder.is_dir():
        blank = project.state == ProjectState(view=project.state.view)
        if blank and {file.name for file in project.folder.iterdir()} <= {PROJECT_FILE, ".lock"}:
            shutil.rmtree(project.folder, ignore_errors=True)


def recent_projects(most: int) -> list[Recent]:
    """List the most recently changed first. One on a drive that is not connected is not listed."""
    times = {}
    for folder in (*projects_folder().glob("[!.]*"), *_elsewhere()):
        with contextlib.suppress(OSError):
            times[folder] = (folder / PROJECT_FILE).stat().st_mtime
    latest = sorted(times, key=times.__getitem__, reverse=True)[:most]
    return [Recent(folder, date.fromtimestamp(times[folder]), _state(folder)) for folder in latest]


def _state(folder: Path) -> ProjectState | None:
    try:
        return Project.open(folder).state
    except InputError:
        return None


def _elsewhere() -> list[Path]:
    file = app_folder() / _ELSEWHERE
    text = file.read_bytes().decode(errors="surrogateescape") if file.is_file() else ""
    return [Path(line) for line in text.split("\n") if line]
