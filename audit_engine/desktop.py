"""What Linux must provide before Qt can open a window. Standard library only: main.py uses it."""

import ctypes
import os
import shutil
import sys

APP_ID = "cuecheck"
"""The name by which a desktop matches the window with its launcher."""
_INSTALLERS = {
    "apt-get": ("apt-get", "install", "-y"),
    "dnf": ("dnf", "install", "-y"),
    "pacman": ("pacman", "-S", "--needed", "--noconfirm"),
}
_PACKAGES = {
    # For each library, its package under each installer above, in that order.
    "libEGL.so.1": ("libegl1", "libglvnd-egl", "libglvnd"),
    "libGL.so.1": ("libgl1", "libglvnd-glx", "libglvnd"),
    "libglib-2.0.so.0": ("libglib2.0-0", "glib2", "glib2"),
    "libdbus-1.so.3": ("libdbus-1-3", "dbus-libs", "dbus"),
    "libfontconfig.so.1": ("libfontconfig1", "fontconfig", "fontconfig"),
    "libX11-xcb.so.1": ("libx11-xcb1", "libX11-xcb", "libx11"),
    "libxkbcommon.so.0": ("libxkbcommon0", "libxkbcommon", "libxkbcommon"),
    "libxkbcommon-x11.so.0": ("libxkbcommon-x11-0", "libxkbcommon-x11", "libxkbcommon-x11"),
    "libxcb-cursor.so.0": ("libxcb-cursor0", "xcb-util-cursor", "xcb-util-cursor"),
    "libxcb-icccm.so.4": ("libxcb-icccm4", "xcb-util-wm", "xcb-util-wm"),
    "libxcb-image.so.0": ("libxcb-image0", "xcb-util-image", "xcb-util-image"),
    "libxcb-keysyms.so.1": ("libxcb-keysyms1", "xcb-util-keysyms", "xcb-util-keysyms"),
    "libxcb-render-util.so.0": ("libxcb-render-util0", *["xcb-util-renderutil"] * 2),
    "libxcb-util.so.1": ("libxcb-util1", "xcb-util", "xcb-util"),
    **{
        f"libxcb-{part[:-1]}.so.{part[-1]}": (f"libxcb-{part}", "libxcb", "libxcb")
        for part in ("randr0", "render0", "shape0", "shm0", "sync1", "xfixes0", "xkb1")
    },
}
_PROGRAMS = {
    "Xvfb": ("xvfb", "xorg-x11-server-Xvfb", "xorg-server-xvfb"),
    "strace": ("strace",) * 3,
    "makensis": ("nsis", "mingw32-nsis", "nsis"),
}


def missing_libraries() -> list[str]:
    """List the system libraries that are missing, for any of which Qt would abort the process."""
    if sys.platform != "linux":
        return []
    return [library for library in _PACKAGES if _load(library) is None]


def install_command(needs: list[str]) -> list[str] | None:
    """Return the command that installs these libraries and programs, if the installer is known."""
    for at, (installer, command) in enumerate(_INSTALLERS.items()):
        if shutil.which(installer):
            return [*command, *sorted({(_PACKAGES | _PROGRAMS)[need][at] for need in needs})]
    return None


def install_advice(needs: list[str]) -> str:
    command = install_command(needs)
    if command is None:
        return f"Install the system packages that provide: {', '.join(needs)}"
    update = "sudo apt-get update && " if command[0] == "apt-get" else ""
    return f"Run: {update}sudo {' '.join(command)}"


def has_display() -> bool:
    if sys.platform != "linux" or os.environ.get("WAYLAND_DISPLAY"):
        return True
    if os.environ.get("QT_QPA_PLATFORM", "xcb") not in ("xcb", ""):
        return True
    if not os.environ.get("DISPLAY"):
        return False
    xcb = _load("libxcb.so.1")
    if xcb is None:
        return True  # The missing libraries are then reported instead.
    xcb.xcb_connect.restype = ctypes.c_void_p
    connection = ctypes.c_void_p(xcb.xcb_connect(None, None))
    answered = not xcb.xcb_connection_has_error(connection)
    xcb.xcb_disconnect(connection)
    return answered


def _load(library: str) -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL(library)
    except OSError:
        return None
