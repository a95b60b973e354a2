import configparser
import shlex
import subprocess
import sys

import pytest
from audit_engine.gui.help import KEYS
from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication, QShortcut

from audit_engine.project import places
from audit_engine.worker.messages import Failure


def test_a_project_kept_elsewhere_is_recent_and_a_blank_one_leaves_nothing(user, project):
    user.click("New audit")
    assert len(list(places.projects_folder().iterdir())) == 1
    user.click("Close project")
    assert list(places.projects_folder().iterdir()) == []
    user.window.open_project(project.folder)
    user.click("Close project")
    user.click(project.folder.name)
    assert user.session.project.folder == project.folder


def test_help_follows_the_page_and_lists_every_letter_that_paints(painter):
    painter.press(Qt.Key.Key_F1)
    painter.sees("Help: Mark")
    bound = {each.key().toString() for each in painter.window.findChildren(QShortcut)}
    listed = {k for keys in KEYS.values() for names in keys for k in names.split(", ")}
    assert {k for k in bound if k.isalpha() and len(k) == 1} == {
        k for k in listed if k.isalpha() and len(k) == 1
    }
    for page in ("Set up", "Audit", "Results", "Fix a shortcut", "Compare models"):
        painter.click(page)
        painter.sees(f"Help: {page}")
    painter.click("Keys…")
    painter.sees("Brush, eraser, rectangle")


def test_a_fault_opens_one_dialog_whose_details_can_be_copied(user):
    for _ in range(2):
        user.window.report(Failure.of(KeyError("<b>lost</b>")))
    user.click("Copy details")
    assert "KeyError: '<b>lost</b>'" in QGuiApplication.clipboard().text()
    user.click("Close")
    assert user.front is user.window
    user.click("Details…")
    user.sees("Something went wrong")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems list their applications apart")
def test_the_launcher_starts_cuecheck(user, cuecheck, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    user.launch()
    user.click("Add CueCheck to my applications")
    entry = configparser.ConfigParser(interpolation=None)
    entry.read(file := tmp_path / "applications/cuecheck.desktop")
    command = [*shlex.split(entry["Desktop Entry"]["Exec"]), "--version"]
    assert subprocess.check_output(command, cwd=tmp_path, text=True).startswith("CueCheck ")
    assert (tmp_path / entry["Desktop Entry"]["Icon"]).read_text().startswith("<svg")
    assert (cuecheck("launcher", "--remove")[0], file.exists()) == (0, False)
