"""Where projects are kept unless the user chooses otherwise."""

import itertools
import os
from datetime import date
from pathlib import Path

import platformdirs

from audit_engine.project.project import PROJECT_FILE


def home() -> Path:
    """Not Documents, which is often synced to a cloud: runs hold patient images."""
    return Path(os.environ.get("CUECHECK_HOME") or platformdirs.user_data_dir("CueCheck", False))


def projects_folder() -> Path:
    return home() / "projects"


def demo_folder() -> Path:
    return projects_folder() / "Demo"


def new_project_folder() -> Path:
    names = (f"Audit {date.today()}" + f" ({n})" * (n > 1) for n in itertools.count(1))
    return next(f for name in names if not (f := projects_folder() / name).exists())


def saved_projects() -> list[Path]:
    """The most recently changed first."""
    files = projects_folder().glob(f"[!.]*/{PROJECT_FILE}")
    return [file.parent for file in sorted(files, key=lambda file: -file.stat().st_mtime)]
