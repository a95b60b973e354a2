"""Building the Windows installer, step by step."""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path

import locks
import notices
import payload

from audit_engine.base.errors import InputError
from audit_engine.base.files import file_digest
from audit_engine.desktop import APP_ID
from audit_engine.schema.pack import PACK_SUFFIX
from audit_engine.version import VERSION

_ROOT = locks.HERE.parent
_WORK, _OUT = _ROOT / "build/windows", _ROOT / f"dist/CueCheck-{VERSION}-setup.exe"
_COMMAND = b'@"%~dp0program\\python.exe" -X utf8 -m audit_engine %*\r\n'


def build() -> None:
    makensis = shutil.which("makensis") or shutil.which("C:/Program Files (x86)/NSIS/makensis.exe")
    if not makensis:
        sys.exit("The build needs NSIS 3. Install it, and run the same command again.")
    if _WORK.exists():
        shutil.rmtree(_WORK)
    (program := _WORK / "files/program").mkdir(parents=True)

    print("1 of 4: Fetching Python, the libraries and the finder's backbone", flush=True)
    python = locks.fetch_python(_WORK / "python")
    payload.add_python(program, python)
    payload.add_libraries(program, _WORK)
    payload.add_backbone(program)
    payload.add_icon(program, program.parent)

    print("2 of 4: Leaving out what is never used", flush=True)
    parts = notices.parts_of(python, program / payload.SITE)
    payload.leave_out_unused(program)

    print("3 of 4: Checking the licences", flush=True)
    if faults := notices.licence_faults(parts, program):
        sys.exit("\n".join(["These cannot be shipped:", *faults]))
    (program.parent / "NOTICES.txt").write_text(notices.notices(parts), "utf-8", newline="\r\n")
    (program.parent / "sbom.cdx.json").write_text(notices.bill_of_materials(parts), "utf-8")
    (program.parent / "cuecheck.cmd").write_bytes(_COMMAND)

    print("4 of 4: Compressing", flush=True)
    compress(makensis, program, _OUT)


def compress(makensis: str, program: Path, out: Path) -> None:
    """Make the installer of `program` and the files beside it."""
    files = [file for file in program.rglob("*") if file.is_file()]
    unpacked = sum(file.stat().st_size for file in files)
    defined = {
        "VERSION": VERSION,
        "APP_ID": APP_ID,
        "PYTHON_DLL": f"{payload.PYTHON}.dll",
        "PACK_SUFFIX": PACK_SUFFIX,
        "FILES": program.parent,
        "ICON_SOURCE": program / payload.ICON,
        "SIDE_PICTURE": program.parent / payload.SIDE_PICTURE,
        "ICON": payload.ICON.replace("/", "\\"),
        "KILOBYTES": unpacked // 1024,
        "LONGEST_PATH": max(len(str(file.relative_to(program.parent))) for file in files),
        "OUT": out,
    }
    out.parent.mkdir(exist_ok=True)
    options = [f"-D{name}={value}" for name, value in defined.items()]
    if subprocess.call([makensis, "-V2", "-WX", *options, locks.HERE / "installer.nsi"]):
        sys.exit("The build stopped; the reason is above.")
    print(
        f"Built {out}\n{out.stat().st_size / 1e6:,.0f} MB, which unpacks to "
        f"{unpacked / 1e6:,.0f} MB in {len(files):,} files\nSHA-256 {file_digest(out)}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        "python packaging/build.py", description="Build the installer."
    )
    parser.add_argument("--lock", action="store_true", help="only write the lock files afresh")
    try:
        locks.write_locks() if parser.parse_args().lock else build()
    except InputError as error:
        sys.exit(str(error))
