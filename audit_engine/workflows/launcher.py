"""An entry for CueCheck in the desktop's list of applications."""

import plistlib
import shlex
import shutil
import sys
from importlib import resources
from pathlib import Path

import platformdirs

from audit_engine.base.files import write_atomically
from audit_engine.base.folders import bundled_folder
from audit_engine.desktop import APP_ID


def launcher_path() -> Path:
    if sys.platform == "darwin":
        return Path.home() / "Applications" / "CueCheck.app"
    if sys.platform == "win32":
        roaming = platformdirs.user_data_path(roaming=True)
        return roaming / "Microsoft/Windows/Start Menu/Programs/CueCheck.cmd"
    return platformdirs.user_data_path() / "applications" / f"{APP_ID}.desktop"


def has_launcher() -> bool:
    """Return whether there is such an entry. The installer makes its own."""
    return launcher_path().exists() or bundled_folder().is_dir()


def add_launcher() -> Path:
    """Add the entry, and return its path.

    It starts this very Python, so it needs adding again if the installation moves.
    """
    path, python = launcher_path(), sys.executable
    if path.suffix == ".app":
        about = {"CFBundleName": "CueCheck", "CFBundleExecutable": APP_ID}
        write_atomically(path / "Contents/Info.plist", plistlib.dumps(about))
        script = f"#!/bin/sh\nexec {shlex.quote(python)} -m audit_engine\n"
        write_atomically(program := path / "Contents/MacOS" / APP_ID, script.encode())
        program.chmod(0o755)
    elif path.suffix == ".cmd":
        windowless = str(Path(python).with_name("pythonw.exe")).replace("%", "%%")
        write_atomically(path, f'@chcp 65001\r\n@start "" "{windowless}" -m audit_engine'.encode())
    else:
        icon = resources.files("audit_engine.assets").joinpath("app.svg")
        write_atomically(_icon_path(), icon.read_bytes())
        write_atomically(path, _desktop_entry(python).encode())
    return path


def remove_launcher() -> None:
    path = launcher_path()
    shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
    _icon_path().unlink(missing_ok=True)


def _icon_path() -> Path:
    return platformdirs.user_data_path() / "icons/hicolor/scalable/apps" / f"{APP_ID}.svg"


def _desktop_entry(python: str) -> str:
    """Return the text of a .desktop file.

    The format escapes an argument once for its quotes, and once more as a value.
    """
    quoted = "".join(f"\\{letter}" if letter in '"`$\\' else letter for letter in python)
    program = quoted.replace("\\", "\\\\").replace("%", "%%")
    lines = (
        "[Desktop Entry]",
        "Type=Application",
        "Name=CueCheck",
        "Comment=Has the model learned the disease, or a shortcut?",
        f'Exec="{program}" -m audit_engine',
        f"Icon={_icon_path()}",
        "Categories=Science;MedicalSoftware;",
        "StartupWMClass=CueCheck",
    )
    return "\n".join(lines) + "\n"
