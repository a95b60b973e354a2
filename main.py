"""Start CueCheck from a checkout: `python main.py ARGS` equals `cuecheck ARGS`.

On first use this creates `.venv` and installs the product in it. Standard library only.
"""

import hashlib
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
SCRIPTS = VENV / ("Scripts" if os.name == "nt" else "bin")
PYTHON = SCRIPTS / ("python.exe" if os.name == "nt" else "python")
COMMAND = SCRIPTS / ("cuecheck.exe" if os.name == "nt" else "cuecheck")
PIP = [str(PYTHON), "-m", "pip"]
OLDEST_TORCH, TORCHVISION_AHEAD = 6, 15
"""Minor versions: torch 2.6 goes with torchvision 0.21."""


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def set_up(extra: str = "") -> None:
    """Make `.venv` match pyproject.toml. Costs nothing when it already does.

    A stamp records each finished step, so a step that was interrupted is done again.
    """
    if sys.version_info < (3, 11):  # noqa: UP036 (this file is what an old Python runs first)
        sys.exit(f"CueCheck needs Python 3.11 or later, and this is {sys.version.split()[0]}.")
    home = VENV / "created-for"
    if not PYTHON.exists() or not holds(home, identity()):
        create_environment(afresh=home.exists())
        home.write_text(identity(), encoding="utf-8")

    wanted = hashlib.sha256((ROOT / "pyproject.toml").read_bytes()).hexdigest()
    stamps = [VENV / "installed", *([VENV / f"installed-{extra}"] if extra else [])]
    if COMMAND.exists() and all(holds(stamp, wanted) for stamp in stamps):
        return
    say("Installing CueCheck in .venv. The first time, this takes several minutes.")
    stamps[0].unlink(missing_ok=True)
    remove_half_installed_packages()
    say("Step 1 of 3: Updating pip")
    succeeds([*PIP, "install", "--quiet", "pip>=25.1"])  # An older one works, with less progress.
    say("Step 2 of 3: Choosing a build of PyTorch")
    builds = processor_builds()
    say(f"Step 3 of 3: Downloading and installing{', with ' * bool(builds)}{' and '.join(builds)}")
    target = f".[formats,{extra}]" if extra else ".[formats]"
    if not succeeds([*PIP, "install", *builds, "--editable", target]):
        sys.exit(
            "The installation did not finish; the reason is above. Check the network connection "
            "and the free disk space, then run the same command again to carry on."
        )
    for stamp in stamps:
        stamp.write_text(wanted, encoding="utf-8")


def processor_builds() -> "list[str]":
    """Pin the newest torch and torchvision without CUDA, if they are wanted and on offer.

    That saves about 4 GB on Linux. Elsewhere the usual builds have no CUDA.
    """
    is_installed = any(VENV.glob("lib/*/site-packages/torch-*.dist-info"))
    if sys.platform != "linux" or is_installed or has_graphics_card():
        return []
    torches, visions = (
        re.findall(r"\b\d+\.\d+\.\d+\+cpu\b", versions_on_offer(name))
        for name in ("torch", "torchvision")
    )
    for torch in torches:  # The newest comes first.
        major, minor, rest = torch.split(".")
        vision = f"0.{int(minor) + TORCHVISION_AHEAD}.{rest}"
        if major == "2" and int(minor) >= OLDEST_TORCH and vision in visions:
            return [f"torch=={torch}", f"torchvision=={vision}"]
    say("Your package source has no small, processor-only build, so the usual one is installed.")
    return []


def has_graphics_card() -> bool:
    return bool(shutil.which("nvidia-smi")) or Path("/dev/nvidiactl").exists()


def versions_on_offer(package: str) -> str:
    asked = [*PIP, "index", "versions", package]
    return subprocess.run(asked, capture_output=True, encoding="utf-8", errors="replace").stdout


def identity() -> str:
    """An environment stops working when it is moved, or when the Python behind it is upgraded."""
    return f"{ROOT} {PYTHON.resolve()}"


def create_environment(*, afresh: bool) -> None:
    say("Creating a private Python environment in .venv")
    if not succeeds([sys.executable, "-m", "venv", *["--clear"] * afresh, str(VENV)]):
        package = f"python{sys.version_info[0]}.{sys.version_info[1]}-venv"
        sys.exit(f"That failed. On Debian or Ubuntu, first run: sudo apt-get install {package}")


def remove_half_installed_packages() -> None:
    """pip takes a package for installed once its metadata is there, but writes INSTALLER last."""
    for pattern in ("lib/*/site-packages/*.dist-info", "Lib/site-packages/*.dist-info"):
        for metadata in VENV.glob(pattern):
            if not all((metadata / name).exists() for name in ("INSTALLER", "RECORD")):
                shutil.rmtree(metadata)


def install_system_packages(programs: "tuple[str, ...]" = ()) -> None:
    """On Linux, install what Qt lacks where that needs no password, or else print the command."""
    from audit_engine import desktop

    needs = desktop.missing_libraries()
    needs += [name for name in programs if sys.platform == "linux" and not shutil.which(name)]
    if not needs:
        return
    command = desktop.install_command(needs)
    prefix = [] if os.geteuid() == 0 else ["sudo", "-n"]
    if command and succeeds([*prefix, "true"], quiet=True):
        say(f"Installing system packages for: {', '.join(needs)}")
        os.environ["DEBIAN_FRONTEND"] = "noninteractive"
        if command[0] == "apt-get":
            succeeds([*prefix, "apt-get", "update"])
        if succeeds([*prefix, *command]):
            return
    say(f"Some system packages are missing. {desktop.install_advice(needs)}")


def holds(stamp: Path, text: str) -> bool:
    return stamp.is_file() and stamp.read_text(encoding="utf-8") == text


def succeeds(command: "list[str]", *, quiet: bool = False) -> bool:
    """Output goes to stderr, which leaves stdout to the command that the user asked for."""
    output = subprocess.DEVNULL if quiet else sys.stderr
    if shutil.which(command[0]) is None:
        return False
    return subprocess.call(command, cwd=ROOT, stdout=output, stderr=output) == 0


def main() -> None:
    arguments = sys.argv[1:]
    try:
        set_up()
        if len(arguments) <= 1 or arguments[0] == "window":  # Other commands never load Qt.
            install_system_packages()
    except KeyboardInterrupt:
        sys.exit("\nInterrupted. Run the same command again to carry on.")
    if os.name == "nt":
        sys.exit(subprocess.call([str(COMMAND), *arguments]))
    os.execv(COMMAND, [str(COMMAND), *arguments])


if __name__ == "__main__":
    main()
