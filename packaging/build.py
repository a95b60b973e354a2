"""The build command: set up, then build the Windows installer in dist/. Standard library only."""

import subprocess
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import main

if __name__ == "__main__":
    main.set_up("packaging")
    main.install_system_packages(programs=("makensis",))
    installer = Path(__file__).with_name("installer.py")
    sys.exit(subprocess.call([main.PYTHON, installer, *sys.argv[1:]]))
