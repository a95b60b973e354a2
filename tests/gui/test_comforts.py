import configparser
import shlex
import subprocess
import sys

import numpy as np
import pytest
from audit_engine.gui.help import KEYS
from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication, QShortcut
from PySide6.QtWidgets import QDoubleSpinBox

from audit_engine.project import places
from audit_engine.worker.messages import Failure
from tests.scenes import save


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


def test_a_table_beside_the_images_is_offered_and_keeps_the_training_part_out(
    user, tmp_path, scene
):
    rows = ["image,label,patient_id"]
    for part, names in (("train", scene.names[:20]), ("test", scene.names[20:30])):
        for name in names:
            save(tmp_path / "all" / part / name, np.zeros((8, 8), np.uint8))
            rows.append(f"{part}/{name},{name.split('/')[0]},P{len(rows) // 2}")
    (tmp_path / "all/costs.csv").write_text("item,price\ngel,4\n")
    (tmp_path / "all/details.csv").write_text("\n".join(rows))
    user.click("New audit")
    user.choose("Choose folder…", tmp_path / "all")
    user.sees("details.csv describes these images.")
    user.click("Use it")
    dataset = user.wait(lambda: user.session.inputs.images)
    assert (len(dataset), dataset.grouped_by) == (10, "patient")


def test_the_window_names_no_command_line_option(user, tmp_path):
    save(tmp_path / "flat/1.png", np.zeros((8, 8), np.uint8))
    user.click("New audit")
    user.choose("Choose folder…", tmp_path / "flat")
    user.sees("Add a label table")
    assert "--labels" not in user.screen()


def test_a_tolerance_typed_among_the_criteria_is_kept_for_the_audit(painter):
    painter.click("Audit")
    (field,) = (each for each in painter.visible(QDoubleSpinBox) if "points" in each.suffix())
    painter.type_into(field, "8\r")
    assert painter.session.state.settings.tolerance == 8
