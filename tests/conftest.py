import ctypes
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from hypothesis import settings

from audit_engine.cli.main import main
from audit_engine.models import hub, patch_backbone
from tests.scenes import make_scene

settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def display():
    """A private X server where there is one, since offscreen hides missing libraries."""
    with pytest.MonkeyPatch.context() as patch:
        if not shutil.which("Xvfb"):
            patch.setenv("QT_QPA_PLATFORM", "offscreen")
            yield
            return
        reading, writing = os.pipe()
        command = ["Xvfb", "-displayfd", str(writing), "-screen", "0", "1366x768x24"]
        # The server ends itself when its last client, this process, has gone.
        command += ["-nolisten", "tcp", "-terminate"]
        subprocess.Popen(command, pass_fds=[writing], stderr=subprocess.DEVNULL)
        os.close(writing)
        with os.fdopen(reading) as number:
            patch.setenv("DISPLAY", f":{int(number.readline())}")
        ctypes.CDLL("libxcb.so.1").xcb_connect(None, None)
        patch.setenv("QT_QPA_PLATFORM", "xcb")
        yield


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("CUECHECK_HOME", str(folder))
    return folder


@pytest.fixture(scope="session")
def backbone_folder():
    return hub.download_file(patch_backbone.NAME, patch_backbone.FILE).parent


@pytest.fixture
def backbone(home, backbone_folder):
    patch_backbone.install(backbone_folder)


@pytest.fixture(scope="session")
def scene(tmp_path_factory):
    """Shared between tests, which must not change it."""
    return make_scene(tmp_path_factory.mktemp("scene"))


@pytest.fixture(scope="session")
def shared():
    if not (SHARED / "cases").is_dir():
        pytest.skip("the reference cases are not beside this checkout")
    return SHARED


@pytest.fixture
def cuecheck(capsys):
    def run(*arguments):
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        return stopped.value.code, *capsys.readouterr()

    return run
