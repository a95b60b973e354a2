import re
import shutil
from pathlib import Path

import pytest
from audit_engine.gui.pages.setup import SetupPage
from audit_engine.gui.widgets.picture import BarView, ChartView, PictureView
from pypdf import PdfReader
from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import (
    QApplication,
    QComboBox,
    QLineEdit,
    QListWidget,
    QPlainTextEdit,
    QSpinBox,
    QTabBar,
)

from audit_engine import AuditResult, Settings
from audit_engine.project.project import Project
from audit_engine.workflows.project import add_run
from tests.gui.test_setup import pick
from tests.gui.user import LEFT
from tests.project.test_project import FORMAT_1
from tests.scenes import Reader, save_script


def open_section(user, title):
    (contents,) = user.wait(lambda: user.visible(QListWidget))
    (item,) = contents.findItems(title, Qt.MatchFlag.MatchExactly)
    QTest.mouseClick(contents.viewport(), LEFT, pos=contents.visualItemRect(item).center())


def open_tab(user, title):
    (tabs,) = user.wait(lambda: user.visible(QTabBar))
    at = [tabs.tabText(at) for at in range(tabs.count())].index(title)
    QTest.mouseClick(tabs, LEFT, pos=tabs.tabRect(at).center())


def test_the_demo_reaches_a_pdf_in_six_clicks_and_the_tutorial_can_be_followed(user, tmp_path):
    user.click("Try the demo")
    user.sees("On a sample of 100 images")
    user.click("Run the audit now")
    user.click("Export PDF…")
    user.click("Save PDF…")
    user.choose("No, print it", tmp_path / "first")  # The sixth click is the chooser's.
    user.sees("Saved as")
    assert (len(user.clicked), (tmp_path / "first.pdf").exists()) == (5, True)

    user.click("Set up")
    user.click("Next: mark what you suspect")
    user.sees("76 marked, 76 without")
    user.sees("Review the other 8")
    user.click("Show the model's opinion")
    user.sees("Model: melanoma")
    user.click("Next unreviewed (U)")
    user.sees("Paint over all of it")
    user.drag((20, 40), (22, 260))
    user.sees("77 marked")
    user.sees("Without it:")
    user.click("Next: run the audit")
    user.click("Run the audit")
    user.sees("On 153 of the images")
    user.wait(lambda: user.visible(BarView) and len(user.visible(PictureView)) == 2)
    user.click("Export PDF…")
    user.sees("Page 1 of")
    user.type_into(user.visible(QLineEdit)[2], "biopsy")
    open_tab(user, "Pictures")
    user.click("Case 1")
    user.choose("Save which file is which case…", tmp_path / "key")
    user.sees("keep it apart from the PDF")
    assert "Case 1,synthetic" in (tmp_path / "key.csv").read_text("utf-8-sig").replace(
        "melanoma/", ""
    )
    user.choose("Save tables and figures…", tmp_path)
    user.sees("in its folders")
    assert list(tmp_path.glob("CueCheck tables and figures/figures/*.svg"))
    user.click("Save PDF…")
    user.choose("No, print it", tmp_path / "for the committee")
    user.sees("Saved as")
    first, second = (
        " ".join(page.extract_text().split())
        for page in PdfReader(tmp_path / "for the committee.pdf").pages
    )
    assert "Only a lead: the model seems to rely on “ruler”" in first
    assert "On 153 of the images" in first
    assert "Synthetic" in first
    assert "Diagnoses from biopsy" in second
    assert "Case 2, truly" in first
    assert "Ready to export" in user.screen()
    open_section(user, "Page 2: Findings and questions")
    user.sees("biopsy")

    user.click("Show the details")
    open_section(user, "Cue: ruler")
    user.wait(lambda: user.visible(ChartView))
    user.click("153")
    user.sees("153 images, wrong answers first")
    user.click("Close")
    open_section(user, "Where the model looks")
    user.sees("Grad-CAM, on 48 images")

    user.click("Mark")
    user.drag((200, 20))
    user.click("Results")
    user.sees("Out of date")
    user.click("Mark")
    user.click("Undo")
    user.click("Results")
    user.sees("Ready to export")

    QTest.keyClick(user.visible(QComboBox)[0], Qt.Key.Key_Down)
    user.sees("This is an earlier audit.")
    user.sees("On 152 of the images")
    user.click("Show the latest")
    user.sees("On 153 of the images")

    user.click("Fix a shortcut")
    user.click("Make a collection plan")
    user.sees("“nevus” images with “ruler”")
    user.click("Back")
    user.click("Repair the model")
    user.sees("not a cleared medical device")
    user.click("Mark")
    user.click("Not in this image (N)")
    user.click("Close project")
    user.sees("Synthetic skin lesions\n")
    user.click("New audit")
    tutorial = (Path(__file__).parents[2] / "docs/tutorial.md").read_text("utf-8")
    named = {" ".join(name.split()) for name in re.findall(r"\*\*(.*?)\*\*", tutorial, re.S)}
    assert named - set(user.clicked) == set()
    assert all(quote in user.seen for quote in re.findall("^> (.*)", tutorial, re.M))


@pytest.mark.filterwarnings("ignore:.*QDragEnterEvent")  # Its successor needs a newer Qt.
def test_a_bare_model_file_and_a_folder_reach_a_pdf_without_json(user, scene, tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "notes.pt").write_text("not a model")
    images = shutil.copytree(scene.images, tmp_path / "images")
    (images / "ill" / "broken.png").write_text("no")
    user.click("New audit")
    user.choose("Choose model…", tmp_path / "notes.pt")
    user.sees("notes.pt is not a model file.")
    user.choose("Choose folder…", tmp_path / "empty")
    user.sees("holds no usable image")

    files = QMimeData()
    files.setUrls(
        [QUrl.fromLocalFile(p) for p in (save_script(tmp_path / "m.pt", Reader()), images)]
    )
    (page,) = user.visible(SetupPage)
    how = (Qt.DropAction.CopyAction, files, LEFT, Qt.KeyboardModifier.NoModifier)
    QApplication.sendEvent(page, QDragEnterEvent(page.rect().center(), *how))
    QApplication.sendEvent(page, QDropEvent(QPointF(page.rect().center()), *how))
    user.sees("120 images: 60 ill, 60 well.")
    user.sees("1 file left out.")
    user.sees("This file can run code")
    user.click("I trust it")

    user.sees("The likely ways were tried")
    user.click("Describe it myself…")
    for side in user.visible(QSpinBox):
        user.type_into(side, 48)
    pick(user, "Pixel scaling", "Divided by 255 (from 0 to 1)")
    user.type_into(user.visible(QPlainTextEdit)[0], "sick")
    user.click("Save")
    user.sees("needs at least two names")
    QTest.keyClick(user.visible(QPlainTextEdit)[0], Qt.Key.Key_Return)
    QTest.keyClicks(user.visible(QPlainTextEdit)[0], "well")
    user.click("Reverse the order")
    user.click("Save")
    user.sees("The classes do not match.")
    user.click("Edit description…")
    user.visible(QPlainTextEdit)[0].setPlainText("well\nill")
    user.click("Save")
    user.sees("On a sample of 100 images, the model is right 88.0%")

    user.click("Audit")
    user.click("Show options")
    user.sees("No Grad-CAM")
    user.click("Occlusion")
    user.click("Run the audit")
    user.sees("No feature was marked")
    result = AuditResult.load(user.session.runs.latest.folder)
    assert [m.method for m in result.attribution.methods if m.images] == ["integrated_gradients"]
    open_section(user, "Page 2: Findings and questions")
    user.sees("To fill these in, choose Export PDF.")
    user.click("Export PDF…")
    user.choose("Save PDF…", tmp_path / "report")
    user.sees("Saved as")
    assert "No feature was marked" in PdfReader(tmp_path / "report.pdf").pages[0].extract_text()

    folder = user.session.project.folder
    user.click("Close project")
    user.click(folder.name)
    user.sees("Allow the model to run")


def test_cancel_and_a_killed_worker_lose_nothing(user, tmp_path):
    user.window.open_project(shutil.copytree(FORMAT_1, tmp_path / "project"))
    user.sees("the model seems to rely on “ruler”")
    user.click("Audit")
    user.click("Run the audit")
    user.sees("Editing")
    user.click("Cancel")
    user.click("Run the audit")
    user.sees("Editing")
    user.window.worker.process.kill()
    user.sees("stopped unexpectedly")
    assert len(user.session.project.runs()) == 1
    user.click("Retry")
    user.wait(lambda: len(user.session.project.runs()) == 2 and not user.session.runs.running)
    user.sees("the model seems to rely on “ruler”")


def test_an_image_replaced_in_place_is_noticed_and_named(user, tmp_path):
    project = Project.open(shutil.copytree(FORMAT_1, tmp_path / "project"))
    project.state = project.state.changed(settings=Settings(steps=("ablation",)))
    project.save()
    add_run(project, trusted=False)
    user.window.open_project(project.folder)
    user.click("Check that it repeats")
    user.sees("Match: the inputs are unchanged")
    user.click("Audit")
    shutil.copy(
        project.folder / "images/synthetic-01.jpg", project.folder / "images/synthetic-02.jpg"
    )
    user.click("Results")
    user.sees("These results are out of date.")
    assert "unchanged" not in user.screen()
    user.click("Check that it repeats")
    user.sees("The image synthetic-02.jpg has changed.")


def test_a_moved_dataset_is_found_again_with_its_masks(user, tmp_path):
    project = shutil.copytree(FORMAT_1, tmp_path / "project")
    shutil.move(project / "images", tmp_path / "elsewhere")
    user.window.open_project(project)
    user.click("Set up")
    user.sees("does not exist")
    user.choose("Choose folder…", tmp_path / "elsewhere")
    user.click("Yes, they have only moved")
    user.click("Audit")
    user.sees("“ruler”, marked on 9 images")


def test_a_run_that_cannot_be_saved_can_be_saved_elsewhere(user, project, tmp_path):
    project.state = project.state.changed(
        model=str(save_script(tmp_path / "m.pt", Reader())),
        settings=project.state.settings.changed(steps=("report",)),
    )
    project.save()
    user.window.open_project(project.folder)
    user.session.inputs.trust_model()
    user.click("Audit")
    user.click("Run the audit")
    (run,) = user.wait(lambda: list(project.folder.glob("runs/*/.cuecheck-draft-*")))
    (run.parent / "report.pdf").write_text("in the way")
    user.sees("The new result is kept in")
    (tmp_path / "stick").mkdir()
    user.choose("Save elsewhere…", tmp_path / "stick")
    user.sees("Saved as")
    assert AuditResult.load(tmp_path / "stick/CueCheck audit").baseline.images == 120
    assert project.runs() == []
