"""Timing whole processes."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

_ANSWER = "So far: The model relies"


@dataclass(frozen=True)
class Usage:
    seconds: float
    megabytes: float
    answered: float
    """The seconds until an audit first said that the model relies on the cue."""
    home: Path


def run(*arguments: object, home: Path, status: int = 0, until_answer: bool = False) -> Usage:
    """Run Python. A new `home` means an empty cache, and no remembered backend."""
    # A small process starts it, since a child inherits its parent's peak memory.
    starter = (
        "import resource, signal, subprocess, sys;"
        "child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL);"
        "signal.signal(signal.SIGTERM, lambda *_: child.kill());"
        "print(child.wait(), resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command, started = [sys.executable, *map(str, arguments)], time.perf_counter()
    answered, lines = 0.0, []
    with subprocess.Popen(
        [sys.executable, "-S", "-c", starter, *command],
        env=os.environ | {"CUECHECK_HOME": str(home)},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        for line in process.stderr:
            lines.append(line)
            if line.startswith(_ANSWER) and not answered:
                answered = time.perf_counter() - started
                if until_answer:
                    process.terminate()
        ended, peak = map(int, process.stdout.read().split())
    if not answered if until_answer else ended != status:
        raise RuntimeError("".join(lines))
    seconds = answered if until_answer else time.perf_counter() - started
    return Usage(seconds, peak / 1000, answered, home)


def audit(
    model: Path,
    folder: Path,
    home: Path,
    *options: str,
    asks: bool = False,
    until_answer: bool = False,
) -> Usage:
    """Run an ablation, whose files go in `home/out`. One that `asks` ends with a question."""
    inputs = ("--model", model, "--data", folder / "images", "--cue", f"ruler={folder / 'masks'}")
    command = ("-m", "audit_engine", "audit", *inputs, "--only", "ablation", "--out", home / "out")
    return run(*command, *options, home=home, status=2 * asks, until_answer=until_answer)
