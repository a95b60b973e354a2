"""Timing whole processes."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Usage:
    seconds: float
    megabytes: float
    running: float
    """An audit's seconds from its first pass on, without the imports and autotuning."""


def run(*arguments: object, home: Path | None = None) -> Usage:
    """A new `home` means an empty cache, and no remembered backend."""
    environment = os.environ | ({"CUECHECK_HOME": str(home)} if home else {})
    # A small process starts it, since a child inherits its parent's peak memory.
    starter = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command, started = [sys.executable, *map(str, arguments)], time.perf_counter()
    with subprocess.Popen(
        [sys.executable, "-S", "-c", starter, *command],
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        lines = {line.strip(): time.perf_counter() for line in process.stderr}
        peak = process.stdout.read()
    if process.returncode:
        raise RuntimeError("\n".join(lines))
    ended = time.perf_counter()
    return Usage(
        ended - started, int(peak) / 1000, ended - lines.get("Scoring the images...", started)
    )


def audit(model: Path, folder: Path, home: Path, *options: str) -> Usage:
    """An ablation, whose files go in `home/out`."""
    inputs = ("--model", model, "--data", folder / "images", "--cue", f"ruler={folder / 'masks'}")
    command = ("-m", "audit_engine", "audit", *inputs, "--only", "ablation", "--out", home / "out")
    return run(*command, *options, home=home)
