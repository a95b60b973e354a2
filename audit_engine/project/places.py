"""Where projects are kept unless the user chooses otherwise."""

from datetime import date
from pathlib import Path

from audit_engine.files import unused_folder
from audit_engine.home import home
from audit_engine.project.project import PROJECT_FILE


def projects_folder() -> Path:
    return home() / "projects"


def demo_folder() -> Path:
    return projects_folder() / "Demo"


def new_project_folder() -> Path:
    return unused_folder(projects_folder(), f"Audit {date.today()}")


def saved_projects() -> list[Path]:
    """The most recently changed first."""
    files = projects_folder().glob(f"[!.]*/{PROJECT_FILE}")
    return [file.parent for file in sorted(files, key=lambda file: -file.stat().st_mtime)]
