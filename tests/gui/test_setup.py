import numpy as np
import pytest
import torch
import torchvision
from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QComboBox, QLineEdit, QListWidget

from audit_engine import AuditResult
from audit_engine.data.masks import decode_mask
from audit_engine.schema.recipes import CT_WINDOWS
from tests.cli.test_closed import vendor_scores, write
from tests.data.rulers import put
from tests.data.test_dicom import save_dicom
from tests.data.test_hospital_files import CT, hounsfield, name_of
from tests.scenes import Reader, card, make_scene, save


def pick(user, name, text):
    box = user.wait(lambda: [b for b in user.visible(QComboBox) if b.accessibleName() == name])[0]
    assert box.findText(text) >= 0
    if box.isEditable():
        user.type_into(box.lineEdit(), text)
    else:
        QTest.keyClick(box, Qt.Key.Key_Home)
        for _ in range(box.findText(text)):
            QTest.keyClick(box, Qt.Key.Key_Down)
    assert box.currentText() == text


def test_a_pickle_with_no_card_and_an_odd_table_are_set_up_without_typing(user, scene, tmp_path):
    torch.save(Reader(), tmp_path / "whole.pt")
    rows = [(name, "x", "AB"[label]) for name, label in zip(scene.names, scene.labels, strict=True)]
    table = write(tmp_path / "t.csv", [("picture", "ward", "grade"), *rows])
    user.click("New audit")
    user.choose("Choose folder…", scene.images)
    user.choose("Choose model…", tmp_path / "whole.pt")
    user.sees("This file can run code")
    user.click("I trust it")
    user.sees("As seen with 1")
    user.click("Ask its author…")
    user.click("Copy the message")
    assert "whole.pt" in (message := QGuiApplication.clipboard().text())
    assert "pixels from" in message
    user.click("Close")
    guess = user.session.inputs.proposal.card
    user.click("Describe it…")
    user.click("Save")
    user.sees("On a sample of 100 images")
    assert user.session.state.card == guess
    user.click("Edit description…")
    user.click("The model's author has confirmed this")
    user.click("Save")
    assert user.session.state.card == guess.changed(guessed=False)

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
    user.sees("the model seems to rely on “square”")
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


def tick(user, row):
    (choices,) = user.wait(lambda: user.front is not user.window and user.visible(QListWidget))
    choices.setCurrentRow(row)
    QTest.keyClick(choices, Qt.Key.Key_Space)


def test_weights_a_window_letters_and_a_second_sets_table_are_chosen_in_the_window(user, tmp_path):
    names = [name_of(at, "dcm") for at in range(8)]
    for at, name in enumerate(names):
        values = (hounsfield(at) + 1024).astype(np.uint16)
        save_dicom(tmp_path / "ct/images" / name, values, WindowCenter=9, WindowWidth=900, **CT)
        save(tmp_path / "Leeds/images" / f"x{at}.png", np.zeros((9, 9), np.uint8))
    write(
        tmp_path / "Leeds/leeds.csv",
        [("image", "label"), *((f"x{n}", "AB"[n % 2]) for n in range(8))],
    )
    rows = (f"{name};{name.partition('/')[0]};Győr" for name in names)
    (tmp_path / "t.csv").write_bytes("\n".join(["image;label;site", *rows]).encode("cp1250"))
    saved = {
        n: torchvision.models.squeezenet1_1(num_classes=2).state_dict() for n in ("raw", "ema")
    }
    torch.save(saved, tmp_path / "m.pth")
    (tmp_path / "m.json").write_bytes(card().as_json())
    user.click("New audit")
    user.choose("Choose folder…", tmp_path / "ct/images")
    user.choose("Choose model…", tmp_path / "m.pth")
    user.sees("“ema” were used, a moving average")
    user.sees("window (centre 9, width 900)")
    user.click("Edit description…")
    pick(user, "Window", "CT, brain")
    pick(user, "Weights", "raw")
    user.click("Save")
    user.sees("“raw” were used")
    assert user.session.inputs.images.reading.window == CT_WINDOWS["brain"]

    user.choose("Label table…", tmp_path / "t.csv")
    user.sees("If accents look wrong")
    user.click("Columns…")
    pick(user, "site", "Other")
    pick(user, "Letters", "Central European")
    user.click("Save")
    user.wait(lambda: user.session.inputs.images and user.session.inputs.rules.encoding)
    assert user.session.inputs.images.cases[0].attributes["site"] == "Győr"

    user.choose("Add images from elsewhere…", tmp_path / "Leeds/images")
    user.sees("leeds.csv describes these images")
    user.click("Use it")
    user.click("Match the classes…")
    pick(user, "A", "well")
    pick(user, "B", "ill")
    user.click("Save")
    user.sees("Ready, 8 images")


def test_importing_annotations_asks_which_label_is_the_cue(painter, scene, tmp_path):
    boxes = '<box label="a" xtl="0" ytl="0" xbr="4" ybr="5"/>'
    boxes += '<box label="b" xtl="9" ytl="9" xbr="15" ybr="19"/>'
    image = f'<image name="{scene.names[0]}" width="48" height="48">{boxes}</image>'
    file = put(tmp_path / "cvat.xml", f"<annotations>{image}</annotations>")
    painter.choose(("Masks", "Import a COCO"), file)
    painter.sees("Which is “square”?")
    tick(painter, 1)
    painter.click("Use these")
    painter.sees("1 mask imported")
    (key,) = painter.session.marks.summaries
    assert decode_mask(painter.session.project.masks.read(key)).sum() == 60
