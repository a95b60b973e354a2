"""Setting up a process of CueCheck's own, mostly for Windows. A program that imports the engine
keeps its own set-up.
"""

import ctypes
import os
import shutil
import sys
import tempfile
import time
import traceback
from contextlib import suppress

from audit_engine.base.folders import app_folder

_FIRST_BUILD_WITH_LONG_PATHS = 15063
_FLAGS_OFFSET, _LONG_PATHS = 3, 0x80
_BELOW_NORMAL, _ERROR_ICON, _NO_ERROR_REPORTING = 0x4000, 0x10, 0x2
_DAY = 24 * 3600
_has_console = sys.stderr is not None


def prepare_process() -> None:
    """Set the process up for Windows, and stand in for the streams that pythonw lacks."""
    if sys.platform == "win32":
        _allow_long_paths()
        use_own_temporary_folder()
        # A crash dump would hold images, and may be sent to Microsoft. Children inherit this.
        kernel = ctypes.windll.kernel32
        kernel.SetErrorMode(kernel.GetErrorMode() | _NO_ERROR_REPORTING)
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode, encoding="utf-8", errors="replace"))  # noqa: PTH123, SIM115


def use_own_temporary_folder() -> None:
    """Keep temporary files in CueCheck's folder, and delete what was left there over a day ago.

    Windows cannot delete a model's weights while they are in use, and seldom empties its own.
    """
    with suppress(OSError):  # The system's folder then serves.
        (folder := app_folder() / "temporary").mkdir(parents=True, exist_ok=True)
        tempfile.tempdir = str(folder)
        for left in folder.iterdir():
            if time.time() - left.stat().st_mtime > _DAY:
                shutil.rmtree(left, ignore_errors=True)


def show_crashes() -> None:
    """Make an uncaught error visible where there is no console to print it in."""
    if not _has_console:
        sys.excepthook = lambda _kind, error, _trace: show_error(
            "CueCheck could not start. Installing it again may help, and keeps your projects.\n\n"
            + "".join(traceback.format_exception(error, limit=-3))
        )


def show_error(text: str) -> None:
    """Print an error, or with no console show it in a box."""
    if sys.platform == "win32" and not _has_console:
        ctypes.windll.user32.MessageBoxW(None, text, "CueCheck", _ERROR_ICON)
    else:
        print(f"cuecheck: {text}", file=sys.stderr)


def lower_priority() -> None:
    if sys.platform == "win32":
        this_process = ctypes.c_void_p(-1)
        ctypes.windll.kernel32.SetPriorityClass(this_process, _BELOW_NORMAL)
    else:
        os.nice(5)


def _allow_long_paths() -> None:
    """Lift Windows' limit of 260 characters, for this process and every library in it.

    Windows sets this flag itself only where an administrator has changed a registry value.
    Setting it directly is not documented, but is what Go's runtime does in every program.
    """
    if sys.platform == "win32" and sys.getwindowsversion().build >= _FIRST_BUILD_WITH_LONG_PATHS:
        environment_block = ctypes.windll.ntdll.RtlGetCurrentPeb
        environment_block.restype = ctypes.c_void_p
        ctypes.c_ubyte.from_address(environment_block() + _FLAGS_OFFSET).value |= _LONG_PATHS
