"""Criteria, the mistakes, the second reader, the export and the handover, in the real window."""

import shutil

import pytest
from audit_engine.gui.widgets.thumbnails import Thumbnails
from pypdf import PdfReader
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QComboBox, QDoubleSpinBox, QLineEdit

from audit_engine import AuditResult
from audit_engine.schema import SECOND_READER
from tests.analyses.test_review import painted_project
from tests.gui.user import LEFT
from tests.report.test_pdf import pages, picture_count
from tests.scenes import Reader, make_scene


def field(user, kind, name):
    return user.wait(
        lambda: next((w for w in user.visible(kind) if w.accessibleName() == name), None)
    )


def pick(user, name, start):
    box = field(user, QComboBox, name)
    at = next(at for at in range(box.count()) if box.itemText(at).startswith(start))
    for _ in range(abs(step := at - box.currentIndex())):
        QTest.keyClick(box, Qt.Key.Key_Down if step > 0 else Qt.Key.Key_Up)


def select(user, *rows):
    (grid,) = user.visible(Thumbnails)
    for number, row in enumerate(rows):
        keys = Qt.KeyboardModifier.ControlModifier if number else Qt.KeyboardModifier.NoModifier
        place = grid.visualRect(grid.model().index(row, 0)).center()
        QTest.mouseClick(grid.viewport(), LEFT, keys, place)


def run_audit(user):
    before = user.session.runs.latest.folder
    user.click("Audit")
    user.click("Run the audit")
    user.wait(lambda: user.session.runs.latest.folder != before)
    user.sees("What to do")
    return AuditResult.load(user.session.runs.latest.folder)


@pytest.fixture
def auditor(user, tmp_path):
    scene = make_scene(tmp_path / "first", count=60, overlap=25)
    user.window.open_project(painted_project(tmp_path / "first", scene, Reader(cue=4)).folder)
    user.click("I trust it")
    user.sees("Ready, 60 images")
    return user


def test_the_disease_threshold_and_prevalence_are_in_view_and_reach_the_audit(auditor):
    auditor.click("Audit")
    pick(auditor, "Disease", "well")
    auditor.type_into(field(auditor, QDoubleSpinBox, "Threshold"), "0.3\r")
    auditor.type_into(field(auditor, QDoubleSpinBox, "Prevalence"), "4")
    result = run_audit(auditor)
    assert (result.disease, result.settings.threshold) == ("well", 0.3)
    assert result.settings.prevalence == 0.04


def test_criteria_then_mistakes_then_the_brief(auditor, tmp_path):
    user = auditor
    user.click("Audit")
    user.sees("they came before the first result")
    user.type_into(field(user, QLineEdit, "Intended use"), "Triage")
    user.type_into(field(user, QDoubleSpinBox, "Lowest sensitivity"), "95")
    first = run_audit(user)
    assert (first.first_criteria.sensitivity, first.first_criteria.intended_use) == (0.95, "Triage")
    assert "Cue: square" not in user.screen()
    user.click("Show the details")
    user.sees("Cue: square")

    user.click("Look at the mistakes")
    user.sees("most confident mistakes come first")
    wrong = [entry.image for entry in user.front.entries]
    assert len(wrong) == round(60 * (1 - first.baseline.accuracy.value)) >= 5
    scores = [float(e.answer.rpartition(" ")[2][:-1]) for e in user.front.entries]
    assert scores == sorted(scores, reverse=True)
    select(user, 0, 1)
    user.type_into(field(user, QComboBox, "Cause").lineEdit(), "hair\r")
    select(user, 2)
    user.click("Exclude")
    select(user, 3)
    other = "ill" if wrong[3].startswith("well") else "well"
    user.from_menu("Correct its label", other)
    user.from_menu("Use a tag", "Report “hair”")
    user.sees("2 tagged, 1 relabelled, 1 excluded")
    pick(user, "Show", "Answers that “square” flips")
    user.sees("As edited")
    user.click("Close")
    user.sees("These results are out of date")
    assert set(wrong) <= set(user.session.state.view.answered)

    user.click("Audit")
    user.sees("any new criterion came after it")
    user.type_into(field(user, QDoubleSpinBox, "Lowest specificity"), "50")
    second = run_audit(user)
    assert second.label_changes.baseline == first.baseline
    assert (second.baseline.images, second.tagged_groups[0].tagged.images) == (59, 2)

    user.click("Export PDF…")
    user.type_into(field(user, QLineEdit, "Model and version"), "Acme 2")
    user.click("Save PDF…")
    user.click("Yes, leave it out")
    user.choose("No, print it", tmp_path / "report")
    user.sees("Saved as")
    one, two = pages(tmp_path)
    assert "Acme 2 (file checksum" in one
    assert "relabelled or excluded 2 images" in one
    assert (two.count("Yes"), two.count("No, afterwards")) == (3, 1)
    assert picture_count(PdfReader(tmp_path / "report.pdf")) == 2
    assert user.session.state.settings.report.hidden_pictures == (
        second.cues[0].illustrations[0].image,
    )

    user.click("Look at the mistakes")
    user.sees("most confident mistakes come first")
    pick(user, "Show", "Those that you")
    select(user, [entry.image for entry in user.front.entries].index(wrong[2]))
    user.click("Include again")
    assert user.session.state.settings.excluded == ()
    user.from_menu("Use a tag", "Paint “hair”")
    user.sees("2 images that you tagged “hair”")
    assert user.session.active_cue.suggested_by == tuple(sorted(wrong[:2]))


def test_similar_mistakes_are_grouped_as_hypotheses(backbone, auditor):
    run_audit(auditor)
    auditor.click("Look at the mistakes")
    auditor.sees("most confident mistakes come first")
    wrong = {entry.image for entry in auditor.front.entries}
    auditor.click("Group similar ones")
    auditor.sees("is a hypothesis")
    assert {entry.image for entry in auditor.front.entries} < wrong


def test_a_second_reader_sees_nothing_of_the_first_and_cannot_undo_their_work(auditor):
    user, session = auditor, auditor.session
    user.click("Mark")
    user.drag((24, 24))
    (cue,) = session.state.cues
    own = session.marks.of(cue)
    user.click("Ask a second reader…")
    user.sees("Image 1 of 40")
    assert not {"well", "ill", "secret"} & set(user.screen().replace("/", " ").split())
    for number in range(3):
        user.sees(f"Image {number + 1} of 40")
        assert not user.canvas.active.mask().any()
        user.press(Qt.Key.Key_N)
    user.drag((10, 10), (20, 10))
    user.sees("Answered: 4")
    for _ in range(5):
        user.press(Qt.Key.Key_Z, Qt.KeyboardModifier.ControlModifier)
    user.sees("Answered: 0")
    for _ in range(4):
        user.press(Qt.Key.Key_Y, Qt.KeyboardModifier.ControlModifier)
    user.sees("Answered: 4")
    user.click("Close")
    assert session.marks.of(cue) == own
    assert [m.marked for m in session.marks.of(cue.in_set(SECOND_READER)).values()].count(True) == 1
    assert run_audit(user).cues[0].second_reader.images == 4
    assert not session.runs.latest.out_of_date


def test_a_packed_project_opens_for_a_colleague_who_finds_its_files_at_once(auditor, tmp_path):
    user = auditor
    run_audit(user)
    user.click("Pack for a colleague…")
    user.sees("The images' file names")
    user.choose("Save…", tmp_path / "for Ada")
    user.sees("Packed as")
    user.click("Close project")
    shutil.rmtree(tmp_path / "first/project")
    shutil.move(tmp_path / "first", tmp_path / "Ada's")

    (tmp_path / "cut.cuecheck").write_bytes((tmp_path / "for Ada.cuecheck").read_bytes()[:-99])
    user.choose("Open a packed one…", tmp_path / "cut.cuecheck")
    user.sees("cut short or damaged")
    user.choose("Open a packed one…", tmp_path / "for Ada.cuecheck")
    user.sees("all here, but “images” and “model.pt” are not")
    user.sees("29 marked, 31 without")
    user.sees("The model relies on “square”")
    user.choose("Find them…", tmp_path / "Ada's")
    user.sees("Found “images”. Found “model.pt”.")
    user.click("Set up")
    user.click("I trust it")
    user.click("Results")
    user.click("Check that it repeats")
    user.sees("Match: the inputs are unchanged")
    assert "out of date" not in user.screen()
    assert "all here, but" not in user.screen()
