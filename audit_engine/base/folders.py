"""Where CueCheck keeps its own files. The environment variable CUECHECK_HOME moves them all."""

import os
import sys
from pathlib import Path

import platformdirs


def app_folder() -> Path:
    """Return CueCheck's own folder.

    Not Documents, which is often synced to a cloud: runs hold patient images.
    """
    return Path(os.environ.get("CUECHECK_HOME") or platformdirs.user_data_dir("CueCheck", False))


def unsaved_folder() -> Path:
    """Return where a result is kept if it cannot be saved where it was asked for."""
    return app_folder() / "unsaved"


def bundled_folder() -> Path:
    """Return where the installer puts the files that come with it. Nothing else has this folder."""
    return Path(sys.prefix, "share", "cuecheck")


def cache_folder() -> Path:
    return app_folder() / "cache"
