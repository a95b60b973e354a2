import doctest
import importlib
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import audit_engine
import main
from audit_engine import desktop

ROOT = Path(__file__).parents[1]
HOMES = {"audit_engine": "audit_engine", "gui": "audit_engine/gui", "assets": "audit_engine/assets"}


def python(code, **options):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def test_the_wheel_holds_the_whole_tree_under_one_name_and_opens_its_window(tmp_path, display):
    source = tmp_path / "source"
    for folder in HOMES:
        shutil.copytree(
            ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__")
        )
    expected = {
        f"{home}/{file.relative_to(source / folder).as_posix()}"
        for folder, home in HOMES.items()
        for file in (source / folder).rglob("*.*")
    }
    for file in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / file, source)
    python("from setuptools.build_meta import build_wheel; build_wheel('..')", cwd=source)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == expected
        wheel.extractall(tmp_path / "site")

    opened = """
import sys
from PySide6.QtWidgets import QApplication
from audit_engine.gui import main_window, theme
theme.follow_system(QApplication([]))
window = main_window.MainWindow()
window.show()
print(main_window.__file__, window.isVisible(), "torch" in sys.modules, sep="\\n")
window.close()
"""
    path, visible, has_torch = python(opened, cwd=tmp_path / "site")
    assert Path(path).is_relative_to(tmp_path / "site")
    assert (visible, has_torch) == ("True", "False")


def test_the_public_names_load_and_importing_the_package_is_light():
    assert all(getattr(audit_engine, name) for name in audit_engine.__all__)
    assert python("import sys, audit_engine; print('numpy' in sys.modules)") == ["False"]


@pytest.mark.parametrize("module", ["schema.card", "schema.settings", "spec", "data.image"])
def test_docstring_examples(module):
    outcome = doctest.testmod(importlib.import_module(f"audit_engine.{module}"))
    assert (outcome.attempted > 0, outcome.failed) == (True, 0)


@pytest.mark.skipif(os.name != "posix", reason="the stand-in installer is a shell script")
def test_missing_libraries_are_named_in_one_exact_command(tmp_path, monkeypatch):
    (tmp_path / "apt-get").touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    advice = desktop.install_advice(["libxcb-cursor.so.0", "libxcb-xkb.so.1"])
    assert advice.endswith("sudo apt-get install -y libxcb-cursor0 libxcb-xkb1")


def test_set_up_resumes_after_a_failure_and_follows_changed_dependencies(tmp_path, monkeypatch):
    for name in ("VENV", "PYTHON", "COMMAND"):
        monkeypatch.setattr(main, name, tmp_path / getattr(main, name).relative_to(ROOT))
    monkeypatch.setattr(main, "ROOT", tmp_path)
    (tmp_path / "pyproject.toml").write_text("first")
    steps, outcomes = [], iter([True, False, True, True, True])

    def run(command):
        if command[-1].startswith("pip>="):
            return False  # That must not stop the rest.
        steps.append(command[2] if command[2] == "venv" else command[-1])
        main.PYTHON.parent.mkdir(parents=True, exist_ok=True)
        main.PYTHON.touch()
        main.COMMAND.touch()
        return next(outcomes)

    monkeypatch.setattr(main, "succeeds", run)
    monkeypatch.setattr(main, "processor_builds", list)
    with pytest.raises(SystemExit, match="run the same command again"):
        main.set_up()
    half_installed = main.VENV / "lib" / "python3" / "site-packages" / "torch-1.dist-info"
    half_installed.mkdir(parents=True)
    main.set_up()
    main.set_up()
    assert steps == ["venv", ".[formats]", ".[formats]"]
    assert not half_installed.exists()
    (tmp_path / "pyproject.toml").write_text("second")
    main.set_up()
    main.set_up("dev")
    main.set_up()
    assert steps[3:] == [".[formats]", ".[formats,dev]"]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux's usual build has CUDA")
@pytest.mark.parametrize(
    ("visions", "has_card", "pins"),
    [
        (["0.28.1+cpu", "0.29.0+cpu"], False, ["torch==2.13.1+cpu", "torchvision==0.28.1+cpu"]),
        (["0.28.1", "0.20.0+cpu"], False, []),  # One has CUDA, and the other is too old.
        (["0.28.1+cpu"], True, []),
    ],
)
def test_set_up_takes_matching_processor_builds(tmp_path, monkeypatch, visions, has_card, pins):
    offered = {"torch": ["2.5.0+cpu", "2.13.1+cpu", "2.14.1+cpu", "2.14.1"], "torchvision": visions}
    for name, versions in offered.items():
        for version in versions:
            (tmp_path / f"{name}-{version}-py3-none-any.whl").touch()
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    monkeypatch.setattr(main, "VENV", tmp_path)
    monkeypatch.setattr(main, "PIP", [sys.executable, "-m", "pip"])
    monkeypatch.setattr(main, "has_graphics_card", lambda: has_card)
    assert main.processor_builds() == pins
