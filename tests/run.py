"""The test command: set up, then ruff, mypy, the import contracts and pytest.

Arguments go to pytest.
"""

import os
import subprocess
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import main

if __name__ == "__main__":
    main.set_up("dev")
    main.install_system_packages(programs=("Xvfb", "strace", "makensis"))
    checks = (
        ["ruff", "check", "."],
        ["ruff", "format", "--check", "."],
        ["mypy"],
        ["lint-imports"],
        ["pytest", "-n", "auto", "--maxprocesses", "4", "--dist", "loadfile", *sys.argv[1:]],
    )
    os.environ.setdefault("OMP_NUM_THREADS", "1")  # The test processes fill the cores.
    failed = []
    for tool, *arguments in checks:
        main.say(f"\n== {' '.join([tool, *arguments])}")
        if subprocess.call([main.SCRIPTS / tool, *arguments], cwd=main.ROOT):
            failed.append(tool)
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)
