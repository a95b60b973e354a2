"""The installer's lock files: writing them, and fetching exactly what they name."""

import asyncio
import subprocess
import sys
import tomllib
from pathlib import Path

import rattler
from rattler.package import BuildString
from rattler.package_streaming import download_and_extract

HERE = Path(__file__).resolve().parent
PYTHON_LOCK, LIBRARY_LOCK = HERE / "python.lock", HERE / "libraries.lock"
PYTHON_VERSION = "3.11"

_CHANNEL = "conda-forge"
_FOR_WINDOWS = (
    *("--python-platform", "x86_64-pc-windows-msvc", "--python-version", PYTHON_VERSION),
    *("--only-binary", ":all:"),
)
_NOT_SHIPPED = ("tk", "tzdata", "ca-certificates", "vc", "ucrt")
"""Windows 10 and later have the C runtime and certificates, and tzdata comes as a library."""
_HEADING = "# Written by: python packaging/build.py --lock\n"


def uv(*arguments: object, stdin: str | None = None) -> str:
    command = [sys.executable, "-m", "uv", *map(str, arguments)]
    done = subprocess.run(command, input=stdin, stdout=subprocess.PIPE, encoding="utf-8")
    if done.returncode:
        sys.exit("The build stopped; the reason is above.")
    return done.stdout


def write_locks() -> None:
    """Lock the newest Python, and the libraries at the versions that the tests run with."""
    windows = rattler.GenericVirtualPackage(
        rattler.PackageName("__win"), rattler.Version("10"), BuildString("0")
    )
    solving = rattler.solve(
        [_CHANNEL],
        [f"python={PYTHON_VERSION}"],
        platforms=["win-64", "noarch"],
        virtual_packages=[windows],
    )
    lines = [
        f"{each.subdir}/{each.file_name} {each.sha256.hex()}\n"
        for each in asyncio.run(solving)
        if each.sha256 and each.name.normalized not in _NOT_SHIPPED
    ]
    PYTHON_LOCK.write_bytes("".join([_HEADING, *sorted(lines)]).encode())

    tested = uv("pip", "freeze", "--python", sys.executable, "--exclude-editable")
    project = (HERE.parent / "pyproject.toml", "--extra", "formats", "--constraints", "-")
    solved = uv("pip", "compile", *project, *_FOR_WINDOWS, "--format", "pylock.toml", stdin=tested)
    lines = [
        " ".join(
            [
                f"{each['name']}=={each['version']}",
                *(f"--hash=sha256:{wheel['hashes']['sha256']}" for wheel in each["wheels"]),
            ]
        )
        + "\n"
        for each in tomllib.loads(solved)["packages"]
    ]
    LIBRARY_LOCK.write_bytes("".join([_HEADING, *lines]).encode())


def locked(lock: Path) -> list[list[str]]:
    """Return the words of each entry in a lock file."""
    lines = lock.read_text("utf-8").splitlines()
    return [line.split() for line in lines if not line.startswith("#")]


def fetch_python(folder: Path) -> list[Path]:
    """Unpack Python's packages, each in a subfolder, and return those."""

    async def fetch(name: str, digest: str) -> Path:
        url = f"{rattler.Channel(_CHANNEL).base_url}{name}"
        place = folder / Path(name).stem
        await download_and_extract(rattler.Client(), url, place, bytes.fromhex(digest))
        return place

    return [asyncio.run(fetch(name, digest)) for name, digest in locked(PYTHON_LOCK)]


def install_libraries(site: Path, *wheels: Path) -> None:
    """Install the locked libraries in `site`, and then the wheels."""
    install = (
        "pip",
        "install",
        "--python",
        sys.executable,
        "--target",
        site,
        "--no-deps",
        "--quiet",
    )
    uv(*install, *_FOR_WINDOWS, "--require-hashes", "--requirements", LIBRARY_LOCK)
    uv(*install, *_FOR_WINDOWS, *wheels)
