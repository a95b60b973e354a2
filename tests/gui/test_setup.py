import pytest
import torch
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QComboBox, QLineEdit, QListWidget

from audit_engine import AuditResult
from tests.cli.test_closed import vendor_scores, write
from tests.scenes import Reader, make_scene


def pick(user, name, text):
    box = user.wait(lambda: [b for b in user.visible(QComboBox) if b.accessibleName() == name])[0]
    assert box.findText(text) >= 0
    QTest.keyClick(box, Qt.Key.Key_Home)
    while box.currentText() != text:
        QTest.keyClick(box, Qt.Key.Key_Down)


def test_a_pickle_with_no_card_and_an_odd_table_are_set_up_without_typing(user, scene, tmp_path):
    torch.save(Reader(), tmp_path / "whole.pt")
    rows = [(name, "x", "AB"[label]) for name, label in zip(scene.names, scene.labels, strict=True)]
    table = write(tmp_path / "t.csv", [("picture", "ward", "grade"), *rows])
    user.click("New audit")
    user.choose("Choose folder…", scene.images)
    user.choose("Choose model…", tmp_path / "whole.pt")
    user.sees("This file can run code")
    user.click("I trust it")
    user.click("Use this")
    user.sees("On a sample of 100 images")
    assert user.session.state.card.guessed

    user.choose("Label table…", table)
    user.sees("unclear which column")
    user.click("Columns…")
    pick(user, "grade", "Label")
    pick(user, "ward", "Other, print its values")
    user.click("Save")
    assert user.session.state.settings.labels.shown_columns == ("ward",)
    user.click("Match the classes…")
    pick(user, "A", "well")
    user.click("Save")
    user.sees("Choose a class for “B”")
    pick(user, "B", "ill")
    user.click("Save")
    user.sees("Ready, 120 images")
    assert user.session.state.settings.labels.class_map == {"A": "well", "B": "ill"}


@pytest.mark.parametrize("question", ["merge", "finding"])
def test_three_classes_become_two(user, tmp_path, question):
    scene = make_scene(tmp_path, count=9, rates=(0, 0, 0), classes=("a", "b", "c"))
    user.click("New audit")
    user.choose("Choose folder…", scene.images)
    user.click("I have no model file")
    user.click("Classes…")
    if question == "merge":
        user.click("Several classes count as the disease, against the rest")
        (classes,) = user.visible(QListWidget)
        classes.setCurrentRow(2)
        QTest.keyClick(classes, Qt.Key.Key_Space)
    else:
        user.click("An image can have several findings: audit one")
        pick(user, "Finding", "b")
    user.click("Save")
    expected = {"merge": ("other", "disease"), "finding": ("no b", "b")}[question]
    user.wait(lambda: user.session.inputs.task and user.session.inputs.task.classes == expected)


def test_a_closed_model_is_audited_through_its_scores(user, project, scene, tmp_path):
    project.state = project.state.changed(view=project.state.view.changed(step=0))
    project.save()
    for name in scene.names[:20]:
        target = project.masks.folder / "square-1" / f"{name}.png"
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes((scene.masks / name).read_bytes())
    user.window.open_project(project.folder)
    user.click("I have no model file")
    user.click("Audit")
    user.choose("Export the images…", tmp_path)
    user.sees("CueCheck export")
    rows = [(f.name, p) for f, p in vendor_scores(tmp_path / "CueCheck export", Reader(cue=8))]
    user.choose("Import the scores and audit…", write(tmp_path / "s.csv", [("file", "ill"), *rows]))
    user.sees("The model relies on “square”")
    assert AuditResult.load(user.session.runs.latest.folder).model.file_format == "closed"


@pytest.fixture
def offline(monkeypatch):
    """Must come before `user`, for the worker to inherit it."""
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")


def test_a_download_needs_a_name_and_says_why_it_failed(offline, user):
    user.click("New audit")
    user.click("Download by name…")
    (field,) = user.visible(QLineEdit)
    QTest.keyClick(field, Qt.Key.Key_Return)
    assert user.front is not user.window
    user.type_into(field, "clinic/no-such-model")
    user.click("Download")
    user.sees("could not be downloaded")
