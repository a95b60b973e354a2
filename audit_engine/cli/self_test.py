"""cuecheck self-test"""

import os
import platform
import shutil
import subprocess
import sys
import textwrap
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import filelock
import typer

from audit_engine import desktop
from audit_engine.base.errors import InputError
from audit_engine.base.folders import app_folder, bundled_folder
from audit_engine.base.threads import cores
from audit_engine.version import VERSION

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

Outcome = tuple[Literal["Passed", "Skipped", "FAILED"], str]
"""With the reason, unless it passed."""

_LONGEST_SECONDS, _SECONDS_TO_END, _LINES_OF_A_FAULT = 600, 10, 6
_LIBRARIES = ("onnxruntime", "keras", "transformers", "pydicom", "PySide6-Essentials")
_OPEN_THE_WINDOW = "from audit_engine.gui.app import draw_unseen; draw_unseen()"


def self_test() -> None:
    """Check this installation in about a minute, with no network and none of your files."""
    from audit_engine.schema.provenance import library_versions  # Keeps --help quick.

    started, counts = time.monotonic(), Counter[str]()
    source = "the installer" if bundled_folder().is_dir() else "a Python package"
    versions = (f"{name} {version}" for name, version in library_versions(_LIBRARIES).items())
    with _scratch_folder() as folder:
        print(f"CueCheck {VERSION}, from {source}, on {platform.platform()} with {cores()} cores")
        print(", ".join(versions), end="\n\n", flush=True)
        for title, (outcome, reason) in _outcomes(folder):
            counts[outcome] += 1
            reason = textwrap.indent(_without_user(reason), " " * 9)
            print(f"{outcome:9}{title}\n{reason}".rstrip(), flush=True)
    totals = ", ".join(f"{count} {outcome.lower()}" for outcome, count in counts.items())
    verdict = "FAILED" if counts["FAILED"] else "passed"
    print(f"\nThe self-test {verdict}: {totals}, in {time.monotonic() - started:.0f} seconds.")
    print("It used no patient data, so this summary can be sent to us as it is.")
    raise typer.Exit(1 if counts["FAILED"] else 0)


@contextmanager
def _scratch_folder() -> Iterator[Path]:
    """Yield a place beside the projects. Its name has letters that no one code page holds."""
    folder = app_folder() / "self-test"
    try:
        with filelock.FileLock(folder.with_suffix(".lock"), timeout=0):
            shutil.rmtree(folder, ignore_errors=True)  # What a cancelled one left.
            try:
                yield folder / f"é 検査 {os.getpid()}"
            finally:
                shutil.rmtree(folder, ignore_errors=True)
    except filelock.Timeout as error:
        raise InputError("Another self-test is running.", "Wait for it to end.") from error


def _outcomes(folder: Path) -> Iterator[tuple[str, Outcome]]:
    """Run each check in the worker that the window uses, and go on even if one crashes it."""
    from audit_engine.worker.messages import RunCheck
    from audit_engine.worker.process import start_worker
    from audit_engine.workflows.self_test import CHECKS

    worker, pipe = start_worker()
    try:
        yield "The window", _window()
        for check in CHECKS:
            if reason := check.why_skipped():
                yield check.title, ("Skipped", reason)
                continue
            try:
                pipe.send(RunCheck(check.name, folder / check.name))
                outcome = _answer(pipe)
            except (EOFError, OSError):
                worker.kill()
                worker.join()
                outcome = "FAILED", f"The worker crashed or hung (exit code {worker.exitcode})."
                worker, pipe = start_worker()
            yield check.title, outcome
    finally:
        pipe.close()
        worker.join(_SECONDS_TO_END)
        worker.kill()
        worker.join()


def _answer(pipe: "Connection") -> Outcome:
    from audit_engine.worker.messages import Failure

    if not pipe.poll(_LONGEST_SECONDS):
        raise TimeoutError
    if isinstance(reply := pipe.recv(), Failure):
        return "FAILED", _last_lines(reply.details) or reply.cause
    return "Passed", ""


def _window() -> Outcome:
    """Draw the window in a process of its own, since Qt aborts one in which it cannot start."""
    if not desktop.has_display():
        return "Skipped", "There is no display."
    if missing := desktop.missing_libraries():
        return "FAILED", f"System libraries are missing. {desktop.install_advice(missing)}"
    done = subprocess.run(
        [sys.executable, "-P", "-X", "utf8", "-c", _OPEN_THE_WINDOW],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    if done.returncode:
        return "FAILED", _last_lines(done.stderr) or f"It ended with code {done.returncode}."
    return "Passed", ""


def _last_lines(text: str) -> str:
    return "\n".join(text.strip().splitlines()[-_LINES_OF_A_FAULT:])


def _without_user(text: str) -> str:
    """Replace the folders that may hold the user's name, however their slashes are written."""
    places = ((app_folder(), "<data>"), (Path(sys.prefix), "<program>"), (Path.home(), "<home>"))
    for folder, word in places:
        for written in (str(folder), folder.as_posix(), repr(str(folder))[1:-1]):
            text = text.replace(written, word) if folder.name else text
    return text
