"""Three clinicians' jobs, each from an empty start to its PDF. Two need no mouse."""

import csv
import shutil
import zipfile

import numpy as np
import openpyxl
from audit_engine.gui.editor.review_grid import ReviewTile
from pypdf import PdfReader
from PySide6.QtCore import Qt

from audit_engine import AuditResult
from audit_engine.data.decoding import decode
from tests.data.test_dicom import save_dicom
from tests.gui.test_finding import page
from tests.models.twins import import_keras
from tests.scenes import Layered, Reader, card, make_scene, make_text_scene, save_script


def with_card(path, model):
    path.with_suffix(".json").write_bytes(card().as_json())
    return save_script(path, model)


def accept_every_page(user):
    while (
        user.wait(lambda: user.visible(ReviewTile) or "No proposal is left" in user.screen())
        is not True
    ):
        page(user)
        user.press(Qt.Key.Key_Return)


def run_audit(user, *steps):
    user.session.configure(steps=(*steps, "report"))  # The others only take time.
    user.click("Audit")
    user.click("Run the audit")
    user.sees("What to do")
    return AuditResult.load(user.session.runs.latest.folder)


def pages_of(file):
    return [" ".join(each.extract_text().split()) for each in PdfReader(file).pages]


def test_a_radiologist_asks_whether_text_matters_to_a_strangers_keras_model(user, tmp_path):
    keras = import_keras()
    layers = [keras.layers.Cropping2D(20), keras.layers.GlobalAveragePooling2D()]
    model = keras.Sequential([keras.Input((48, 48, 3)), *layers, keras.layers.Dense(1, "sigmoid")])
    model.set_weights([np.full((3, 1), 10.0), np.array([-18.0])])  # It sees only the middle.
    model.save(tmp_path / "pneumonia.h5")
    user.has_mouse = False
    user.click("New audit")
    user.choose("Choose model…", tmp_path / "pneumonia.h5")
    user.choose("Choose folder…", make_text_scene(tmp_path / "films"))
    user.click("Use this")
    user.sees("the model is right 100.0%")
    user.click("Next: mark what you suspect")
    user.click("Find text and side markers")
    user.click("Make number 1 a cue")
    user.sees("more page")
    accept_every_page(user)
    user.click("Add another cue…")
    user.sees("It is a cue already.")
    user.click("Close")

    (cue,) = run_audit(user, "ablation").cues
    assert (cue.name, cue.marked, cue.free) == ("text PORTABLE", 8, 8)
    assert (cue.answer, cue.effect.value) == ("unsettled", 0)  # Too few to clear it.
    user.click("Export PDF…")
    user.click("Save PDF…")
    user.sees("Can you read a name")
    user.press(Qt.Key.Key_Return)  # Someone who types ahead has not looked.
    user.choose("No, print it", tmp_path / "brief")
    user.sees("Saved as")
    first, _ = pages_of(tmp_path / "brief.pdf")
    assert "Whether the model relies on “text PORTABLE” is not settled" in first


def test_a_dermatologist_finds_a_shortcut_repairs_it_and_hands_over(user, tmp_path):
    scene, flat = make_scene(tmp_path / "scene", count=60), tmp_path / "clinic" / "images"
    flat.mkdir(parents=True)
    with (flat.parent / "labels.csv").open("w", newline="", encoding="utf-8") as file:
        rows = [name.split("/")[::-1] for name in scene.names]
        csv.writer(file).writerows([("image", "diagnosis"), *rows])
    for name in scene.names:
        shutil.copy(scene.images / name, flat)
    away = make_scene(tmp_path / "Northgate", count=60, rates=(0.15, 0.1), seed=1)
    training = make_scene(tmp_path / "train", count=100, rates=(0.05, 0.95), seed=2)
    user.click("New audit")
    user.choose("Choose model…", with_card(tmp_path / "skin.pt", Layered()))
    user.click("I trust it")
    user.choose("Choose folder…", flat)
    user.click("Use it")
    user.choose("Add images from elsewhere…", away.images)
    user.click("Next: mark what you suspect")
    user.click("Where should I look?")
    user.click("Use the basic finder")
    user.click("Make number 1 a cue")
    user.type_into(user.front.focusWidget(), "sticker")
    user.press(Qt.Key.Key_Return)
    accept_every_page(user)

    (cue,) = run_audit(user, "ablation").cues
    assert (cue.name, cue.answer, cue.marked) == ("sticker", "shortcut", scene.has_cue.sum())
    user.click("Enlarge…")
    user.sees("One case, before and after")
    user.click("Close")
    user.sees("It does clearly worse on “Northgate”: wrong on")
    user.click("Fix the shortcut")
    user.choose("Choose the training images…", training.images)
    user.choose("I have their masks…", training.masks)
    user.sees("are in the folder “masks”")
    user.click("Repair the model")
    user.sees("On images without “sticker”, the new model misses")
    assert "out of date" not in user.screen()
    user.choose("Save the model and report…", tmp_path)
    user.sees("Saved as")
    (repair,) = user.session.project.runs("repairs")
    assert AuditResult.load(repair / "after").cues[0].answer != "shortcut"
    assert cue.name in pages_of(tmp_path / "CueCheck repaired model/report.pdf")[0]
    user.click("Pack for a colleague…")
    user.choose("Save…", tmp_path / "for Ada")
    user.sees("for Ada.cuecheck (")
    with zipfile.ZipFile(tmp_path / "for Ada.cuecheck") as pack:
        assert sum(name.startswith("masks/") for name in pack.namelist()) == 60


def test_a_breast_radiologist_drops_the_training_copies_and_chooses_a_model(user, tmp_path):
    scene, book = make_scene(tmp_path / "scene"), openpyxl.Workbook()
    book.active.append(["Accession", "Histology"])
    for name in scene.names:
        label, stem = name.removesuffix(".png").split("/")
        pixels = decode(scene.images / name)
        save_dicom(tmp_path / "scans" / f"{stem}.dcm", pixels, "RGB", AccessionNumber=f"A{stem}")
        book.active.append([f"A{stem}", label.title()])
    book.save(tmp_path / "histology.xlsx")
    (tmp_path / "training").mkdir()
    for file in sorted((tmp_path / "scans").iterdir())[:6]:
        shutil.copy(file, tmp_path / "training")
    user.has_mouse = False
    user.click("New audit")
    user.choose("Choose model…", with_card(tmp_path / "Acme.pt", Reader(cue=8)))
    user.click("I trust it")
    user.choose("Choose folder…", tmp_path / "scans")
    user.click("Use it")
    user.choose("Add the training images…", tmp_path / "training")
    user.click("Next: mark what you suspect")
    user.click("Add cue")
    user.type_into(user.front.focusWidget(), "calipers")
    user.press(Qt.Key.Key_Return)
    user.choose(("Masks", "Import masks"), scene.masks)
    user.sees("120 masks imported.")
    user.choose("Import lesion outlines…", scene.root / "anatomy")
    user.wait(lambda: len(user.session.marks.summaries) == 240)

    result = run_audit(user, "ablation", "data")
    assert (result.cues[0].answer, result.cues[0].anatomy_overlap) == ("shortcut", 0)
    assert (len(result.leakage.seen), result.leakage.unseen.images) == (6, 114)
    user.click("Compare models")
    user.sees("6 of these images or patients are among the training images.")
    user.click("Results")
    user.click("Leave them out, and audit again")
    user.sees("Ready, 114 images")
    user.sees("leaves out 6 images that trained the model")
    assert "was trained on" not in user.screen()

    user.session.configure(steps=("ablation",), min_sensitivity=0.999)
    user.click("Compare models")
    user.choose("Add a model…", with_card(tmp_path / "Borealis.pt", Reader()))
    user.click("I trust it")
    user.click("Compare")
    user.sees("Adopt neither for this use: each fails your criteria. “Borealis” is the better.")
    user.click("Acme")
    user.sees("The model relies on “calipers”")
    user.click("Export PDF…")
    user.choose("Save PDF…", tmp_path / "Acme.pdf")
    user.sees("Acme.pdf")
    assert "Model and version Acme" in pages_of(tmp_path / "Acme.pdf")[0]
    user.choose("Export PDF…", tmp_path / "comparison.pdf")
    user.sees("comparison.pdf")
    first = pages_of(tmp_path / "comparison.pdf")[0]
    assert "Your criteria Sensitivity of at least 99.9%" in first
    assert "“Acme” relies on “calipers”." in first
    assert "leaves out 6 images found among the training images" in first
