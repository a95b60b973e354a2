import numpy as np
import pytest
from audit_engine.gui.widgets.thumbnails import Thumbnails
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QLineEdit

from audit_engine import AuditResult, Settings
from audit_engine.data.decoding import decode
from audit_engine.data.mask_origin import Origin
from tests.gui.test_painting import CONTROL
from tests.gui.test_setup import pick
from tests.scenes import Reader, make_scene, save_script


@pytest.fixture
def marker(user, project, tmp_path):
    """At the Mark step, with a model that reads the red square."""
    model = save_script(tmp_path / "model.pt", Reader(cue=8))
    project.state = project.state.changed(model=str(model), settings=Settings(steps=("ablation",)))
    project.save()
    user.window.open_project(project.folder)
    user.click("Set up")
    user.click("I trust it")
    user.click("Mark")
    user.wait(lambda: user.session.inputs.model)
    return user


def kinds(project):
    return sorted(Origin.of(f.read_bytes()).kind for f in project.masks.folder.rglob("*.png"))


def mark_truly(user, scene):
    """Paint the square on the image shown and move on, or say that it is not there."""
    name = user.session.state.view.image
    rows, columns = decode(scene.masks / name)[..., 0].nonzero()
    assert user.canvas.active
    if len(rows):
        user.drag((columns.min(), rows.min()), (columns.max() + 1, rows.max() + 1))
    user.press("d" if len(rows) else "n")


def redness(user):
    shot = user.canvas.grab().toImage()
    pixels = np.frombuffer(shot.constBits(), np.uint8).reshape(-1, 4)
    return (pixels[:, 2].astype(int) - pixels[:, 1]).max()


def audited(user):
    before = user.session.runs.latest.folder
    user.click("Audit")
    user.click("Run the audit")
    user.wait(lambda: user.session.runs.latest.folder != before)
    user.click("Mark")
    return AuditResult.load(user.session.runs.latest.folder).cues[0]


def test_the_what_if_follows_a_stroke_and_repainting_under_it_is_recorded(marker, project, scene):
    marker.click("Show the model's opinion")
    marker.press("r")
    while not scene.has_cue[scene.names.index(marker.session.state.view.image)]:
        marker.press("d")
    mark_truly(marker, scene)
    marker.press("a")
    marker.sees("Without it: ill")
    marker.sees("It now says well.")
    assert redness(marker) > 35
    QTest.keyPress(marker.canvas, Qt.Key.Key_X)
    assert redness(marker) < 20
    QTest.keyRelease(marker.canvas, Qt.Key.Key_X)
    marker.click("Paint it out (hold X to flip)")
    assert redness(marker) < 20
    marker.drag((24, 24))  # A click only brings the image back.
    assert redness(marker) > 35
    plain = marker.canvas.grab().toImage()
    marker.click("Show where the model looks")
    marker.wait(lambda: marker.canvas.grab().toImage() != plain)
    assert kinds(project) == ["plain"]
    marker.press("g")
    assert kinds(project) == ["previewed"]
    marker.press("z", CONTROL)
    assert kinds(project) == ["plain"]


def test_painting_as_the_images_come_confirms_unless_the_model_is_watched(marker, project, scene):
    marker.click("Show the model's opinion")
    marker.press("r")
    for _ in range(14):
        mark_truly(marker, scene)
    cue = audited(marker)
    assert (cue.verdict, cue.confirmatory) == ("relies", False)

    marker.click("Show the model's opinion")
    marker.press("d")
    for _ in range(26):
        mark_truly(marker, scene)
    marker.sees("Enough for a strong shortcut")
    assert "Model:" not in marker.screen()
    cue = audited(marker)
    assert (cue.verdict, cue.confirmatory, cue.from_queue) == ("relies", True, 26)


def test_browsing_filters_by_class_and_by_the_models_mistakes(marker, scene):
    marker.press("n")
    marker.click("Browse…")
    marker.sees("Reviewed: 1 of 60 ill, 0 of 60 well.")
    marker.click("Get the model's answers")
    marker.sees("You may close this and paint")
    marker.wait(lambda: "Asking the model" not in marker.screen())
    pick(marker, "Every class", "well")
    marker.sees("60 images shown.")
    pick(marker, "Any answer", "Wrong")
    fooled = int((scene.has_cue & (scene.labels == 0)).sum())
    assert marker.visible(Thumbnails)[0].model().rowCount() == pytest.approx(fooled, abs=2)
    marker.click("Go through these")
    marker.sees("images chosen in Browse")
    marker.sees("Label: well")
    marker.drag((24, 24))
    assert kinds(marker.session.project) == ["plain", "queue"]


def test_painting_goes_on_while_the_model_answers(marker):
    marker.click("Browse…")
    marker.click("Get the model's answers")
    marker.click("Close")
    marker.drag((24, 24))
    assert kinds(marker.session.project) == ["queue"]
    marker.sees("The model's answers are in Browse.")
    marker.click("Browse…")
    marker.wait(lambda: marker.session.state.view.answered)


def test_reopening_the_project_does_not_make_a_seen_image_blind_again(marker, project):
    marker.click("Show the model's opinion")
    marker.drag((24, 24))
    marker.sees("Without it:")
    marker.press("d")
    marker.wait(lambda: len(marker.session.state.view.answered) == 2)
    marker.click("Close project")
    marker.window.open_project(project.folder)
    marker.drag((24, 24))
    assert kinds(project) == ["plain", "plain"]
    marker.press("a")
    marker.drag((10, 10))
    assert kinds(project) == ["plain", "previewed"]


def test_a_label_is_corrected_in_browse_and_the_audit_says_so(marker, scene):
    marker.click("Browse…")
    marker.type_into(marker.visible(QLineEdit)[0], "SECRET0007")
    marker.sees("1 image shown.")
    grid = marker.visible(Thumbnails)[0]
    QTest.mouseClick(grid.viewport(), Qt.MouseButton.LeftButton, pos=QPoint(40, 40))
    marker.from_menu("Correct its label", "well")
    marker.click("Go through these")
    marker.sees("Label: well (corrected)")
    marker.drag((24, 24))
    assert [each.marked + each.unreviewed for each in audited(marker).presence] == [61, 59]
    findings = AuditResult.load(marker.session.runs.latest.folder).findings
    assert any("corrected in CueCheck: 1." in each.text for each in findings)
    assert (scene.images / "ill/secret0007.png").exists()


def test_other_sets_are_painted_apart_and_the_audit_uses_their_masks(
    marker, project, scene, tmp_path
):
    site, session = make_scene(tmp_path / "north", count=30, rates=(0.85, 0.15)), marker.session
    session.update(settings=session.state.settings.changed(steps=("ablation", "data")))
    session.inputs.other_sets.add_external(site.images)
    marker.choose(("Masks", "Import masks"), scene.masks)
    marker.sees("120 masks imported.")
    pick(marker, "Images to mark", "Other site: north")
    marker.sees("Image 1 of 30")
    marker.press("r")
    for _ in range(30):
        mark_truly(marker, site)
    assert audited(marker).marked == scene.has_cue.sum()
    (link,) = AuditResult.load(session.runs.latest.folder).external[0].links
    assert (link.source, link.images, link.status) == ("masks", 30, "breaks")
    pick(marker, "Images to mark", "The audited images")
    marker.press("z", CONTROL)
    marker.sees("Image 30 of 30")
    marker.wait(lambda: session.runs.latest.out_of_date)
