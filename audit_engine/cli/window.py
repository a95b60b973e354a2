"""cuecheck [PROJECT]"""

from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from audit_engine import desktop
from audit_engine.base.errors import InputError
from audit_engine.base.folders import app_folder
from audit_engine.cli.demo import demo


def window(
    project: Annotated[
        Path | None, typer.Argument(help="A project, packed or not, or an empty folder for one.")
    ] = None,
) -> None:
    """Open the window. This is what plain `cuecheck [PROJECT]` does."""
    if project and not project.exists():
        raise InputError(
            f'"{project}" is neither a command nor a project.',
            "For the commands, run: cuecheck --help",
        )
    if not desktop.has_display():
        if project:
            raise InputError(
                f"There is no display on which to open {project}.",
                "To unpack it without a window, run: cuecheck unpack FILE --out DIR"
                if project.is_file() and project.suffix != ".json"
                else "To audit a project without a window, run: cuecheck audit PROJECT --out DIR",
            )
        print("There is no display, so CueCheck audits its demo instead of opening a window.")
        demo(app_folder() / "demo-report")
    elif missing := desktop.missing_libraries():
        raise InputError(
            "The window needs system libraries that are not installed.",
            desktop.install_advice(missing),
        )
    else:
        # By name, since the engine must not depend on the window.
        import_module("audit_engine.gui.app").run(project)
