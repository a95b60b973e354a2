"""Assembling the folder that the installer unpacks: Python, the libraries and CueCheck."""

import shutil
from collections.abc import Sequence
from pathlib import Path

import locks
from PIL import Image
from PySide6.QtCore import Qt
from PySide6.QtGui import QImage, QPainter
from PySide6.QtSvg import QSvgRenderer

from audit_engine.base.files import write_durably
from audit_engine.models import hub, patch_backbone

SITE, BUNDLED = "Lib/site-packages", "share/cuecheck"
ICON = f"{BUNDLED}/CueCheck.ico"
SIDE_PICTURE = "side.bmp"
PYTHON = f"python{locks.PYTHON_VERSION.replace('.', '')}"
"""The stem of its DLL."""

_ROOT = locks.HERE.parent
_SEARCH_PATH = (".", "DLLs", "Lib", r"Lib\site-packages", "import site")
"""With these in a ._pth file, Python ignores the registry, its variables and other libraries."""
_UNUSED_IN_PYTHON = (
    *(f"Lib/{name}" for name in ("ensurepip", "idlelib", "lib2to3", "test", "tkinter", "venv")),
    *("Lib/turtle*", "Lib/pydoc_data", "Lib/**/__pycache__", "DLLs/_tkinter*", "DLLs/*test*"),
)
_UNUSED_IN_LIBRARIES = (
    *("bin", "**/tests", "**/*.exe", "**/*.lib", "**/*.a", "**/*.h", "**/*.hpp", "**/*.cmake"),
    *("*.dist-info/sboms", "*.dist-info/direct_url.json", "*.dist-info/uv_cache.json"),
    *("torch/include", "onnx/backend/test", "matplotlib/mpl-data/sample_data"),
    "onnxruntime/capi/onnxruntime.dll",  # For other languages. Python's module has its own copy.
    "cv2/opencv_videoio_ffmpeg*",
    "reportlab/fonts/DarkGarden*",  # It is under the GPL.
    "shiboken6/**/*.pyi",
)
_USED_IN_QT = (
    *("*.py", "pyside6.abi3.dll", "support/**/*.py"),
    *(f"Qt6{name}.dll" for name in ("Core", "Gui", "Widgets", "Svg")),
    *(f"Qt{name}.pyd" for name in ("Core", "Gui", "Widgets", "Svg")),
    *("plugins/platforms/qwindows.dll", "plugins/platforms/qoffscreen.dll"),
    *("plugins/iconengines/qsvgicon.dll", "plugins/imageformats/qsvg.dll"),
    "plugins/imageformats/qjpeg.dll",
)
"""Only these are kept, since some of Qt's other parts are under the GPL alone."""


def add_python(program: Path, packages: Sequence[Path]) -> None:
    """Lay Python's packages out as one folder, with every DLL beside python.exe."""
    for package in packages:
        for pattern in ("*.dll", "Library/bin/*.dll", "python*.exe"):
            for file in package.glob(pattern):
                shutil.copy(file, program)
        for folder in filter(Path.is_dir, (package / "DLLs", package / "Lib")):
            shutil.copytree(folder, program / folder.name, dirs_exist_ok=True)
    (program / f"{PYTHON}._pth").write_bytes("\r\n".join([*_SEARCH_PATH, ""]).encode())


def add_libraries(program: Path, scratch: Path) -> None:
    """Install the locked libraries, and CueCheck as it stands in this checkout."""
    locks.uv("build", _ROOT, "--out-dir", scratch, "--quiet")
    locks.install_libraries(program / SITE, *scratch.glob("*.whl"))


def add_backbone(program: Path) -> None:
    weights = patch_backbone.checked(hub.download_file(patch_backbone.NAME, patch_backbone.FILE))
    write_durably(program / BUNDLED / patch_backbone.FILE, weights)


def add_icon(program: Path, scratch: Path) -> None:
    """Draw the icon, and in `scratch` the picture beside the installer's first and last pages."""
    (program / BUNDLED).mkdir(parents=True, exist_ok=True)
    drawn = QImage(256, 256, QImage.Format.Format_ARGB32)
    drawn.fill(Qt.GlobalColor.transparent)
    with QPainter(drawn) as painter:
        QSvgRenderer(str(_ROOT / "assets/app.svg")).render(painter)
    drawn.save(str(scratch / "icon.png"))
    with Image.open(scratch / "icon.png") as icon:
        icon.save(program / ICON, sizes=[(side, side) for side in (16, 24, 32, 48, 64, 256)])
        side = Image.new("RGBA", (328, 628), "#dcebf7")  # Twice NSIS's size, for sharp screens.
        side.alpha_composite(icon.resize((176, 176)), (76, 64))
        side.convert("RGB").save(scratch / SIDE_PICTURE)


def leave_out_unused(program: Path) -> None:
    qt = program / SITE / "PySide6"
    used = {file for pattern in _USED_IN_QT for file in qt.glob(pattern)}
    unused = [
        *(path for pattern in _UNUSED_IN_PYTHON for path in program.glob(pattern)),
        *(path for pattern in _UNUSED_IN_LIBRARIES for path in (program / SITE).glob(pattern)),
        *(file for file in qt.rglob("*") if file.is_file() and file not in used),
        *(program / SITE).glob("*.dist-info/licenses"),  # The notices have them, by shorter paths.
    ]
    for path in unused:
        shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
    for folder in sorted(program.rglob("*"), reverse=True):
        if folder.is_dir() and not any(folder.iterdir()):
            folder.rmdir()
