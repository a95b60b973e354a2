import numpy as np
import pytest
from audit_engine.gui.editor.review_grid import ReviewTile
from audit_engine.gui.state.supervisor import Supervisor, Ticket
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from audit_engine import AuditResult
from audit_engine.data.folders import load_images
from audit_engine.data.mask_origin import Origin
from audit_engine.inference.patch_features import PatchFeatures
from audit_engine.inference.sample import Sample
from audit_engine.project.mask_folder import MaskKey
from audit_engine.worker.messages import Guess, PrepareFeatures
from tests.gui.test_journeys import open_section
from tests.gui.test_painting import CONTROL
from tests.gui.test_workbench import kinds, mark_truly, marker  # noqa: F401 (a fixture)
from tests.scenes import DISC, make_scene, make_text_scene


def page(user):
    """The tiles, once they can all be seen."""
    user.wait(lambda: (tiles := user.visible(ReviewTile)) and all(t.pictures for t in tiles))
    return user.visible(ReviewTile)


def use(project, images):
    project.state = project.state.changed(data=str(images))
    project.save()


def test_from_no_suspect_to_proposals_with_the_basic_finder(marker, project, scene):  # noqa: F811
    marker.click("Where should I look?")
    marker.click("Use the basic finder")
    marker.click("Make number 1 a cue")
    marker.click("Add cue")
    assert all(scene.has_cue[scene.names.index(tile.entry.name)] for tile in page(marker))
    marker.press(Qt.Key.Key_Return)
    marker.sees(f"in {scene.has_cue.sum() - 12} of the other 108 images.")
    marker.sees("the basic finder, which is weaker")
    page(marker)

    marker.click("Next: run the audit")
    marker.click("Run the audit")
    marker.sees("Only a lead")
    marker.click("Show the details")
    open_section(marker, "Cue: coloured patch")
    marker.sees("108 of its masks are proposals")
    cue = AuditResult.load(marker.session.runs.latest.folder).cues[1]
    assert (cue.verdict, cue.confirmatory, cue.suggested) == ("relies", False, True)
    free = cue.finder.called_free
    assert (free.unchecked, free.error_rate) == ((~scene.has_cue).sum(), None)
    marker.click("Mark")
    marker.from_menu("Masks", "Discard")
    marker.sees("108 proposals discarded.")
    assert kinds(project) == ["queue"] * 12


def test_a_few_strokes_and_some_pages_mark_a_set(user, project, tmp_path, backbone_folder):
    scene = make_scene(tmp_path / "few", count=44)
    (scene.images / "ill/cut.png").write_bytes((scene.images / scene.names[0]).read_bytes()[:200])
    use(project, scene.images)
    user.window.open_project(project.folder)
    user.press("r")
    assert "ill/cut.png" not in [
        c.name for c in user.wait(lambda: user.session.inputs.images).cases[:11]
    ]
    for _ in range(10):
        mark_truly(user, scene)
    user.click("Find more like this")
    user.choose("I have the file…", tmp_path)
    user.sees("model.safetensors could not be read")
    user.click("Find more like this")
    user.choose("I have the file…", backbone_folder)
    user.sees("of the other 34 images")
    user.sees("Unreadable: 1.")

    tiles = page(user)
    first, shown = tiles[0].entry.name, len(tiles)
    QTest.mouseClick(tiles[0], Qt.MouseButton.LeftButton)
    assert tiles[0].accessibleDescription().startswith("Changed")
    user.press(Qt.Key.Key_Return)
    assert kinds(project).count("queue") == 10 + shown
    user.press("z", CONTROL)
    assert kinds(project).count("queue") == 10
    assert page(user)[0].accessibleDescription().startswith("Changed")
    QTest.mouseClick(tiles[0], Qt.MouseButton.LeftButton)
    user.press(Qt.Key.Key_Return)
    user.sees("1 image that you chose to paint")
    assert user.session.state.view.image == first
    mark_truly(user, scene)

    while (
        user.wait(lambda: user.visible(ReviewTile) or "No proposal is left" in user.screen())
        is not True
    ):
        page(user)
        user.press(Qt.Key.Key_Return)
    masks = user.session.marking.masks()
    assert [masks[name].marked for name in scene.names] == scene.has_cue.tolist()
    assert set(kinds(project)) == {"queue"}
    assert any(mask.origin.sampled for mask in masks.values())


def test_a_miss_in_the_random_sample_is_kept_even_if_never_painted(painter, project):
    names, outcomes = list(painter.session.inputs.position), []
    empty = Origin("proposed", 0.01).stamped(np.zeros((48, 48), bool))
    painter.session.marks.offer({MaskKey("square-1", n): empty for n in names}, outcomes.append)
    painter.click("Check proposals")
    tile = page(painter)[6]
    painter.sees("Did it miss any?")
    for key in (Qt.Key.Key_Down, Qt.Key.Key_Right, Qt.Key.Key_Space):
        painter.press(key)
    painter.click("Paint…")
    painter.click("Check proposals")
    page(painter)
    assert tile.accessibleDescription() == "Changed: I will paint it"
    painter.press(Qt.Key.Key_Return)
    painter.sees("1 image that you chose to paint")
    painter.press("d")
    painter.sees("Missed: 1 of 15 at random.")


def test_accepting_a_page_never_replaces_what_was_imported_under_it(painter, project):
    keys, outcomes = [MaskKey("square-1", n) for n in painter.session.inputs.position], []
    painter.session.marks.offer(
        dict.fromkeys(keys, Origin("proposed").stamped(DISC & False)), outcomes.append
    )
    painter.click("Check proposals")
    page(painter)
    painter.session.marks.offer(dict.fromkeys(keys, Origin().stamped(DISC)), outcomes.append)
    painter.wait(lambda: len(outcomes) == 2)
    painter.press(Qt.Key.Key_Return)
    painter.sees("No proposal is left")
    assert kinds(project) == ["plain"] * 120


def test_text_is_offered_as_cues_without_spelling_a_name(user, project, tmp_path):
    use(project, make_text_scene(tmp_path / "texts"))
    user.window.open_project(project.folder)
    user.click("Find text and side markers")
    user.sees("Text PORTABLE")
    user.sees("100% of ill images, 0% of well images")
    user.sees("Other words")
    assert "WINTERBOTTOM" not in user.screen().upper()
    user.sees("2. Other text\nAll the text except number 1. Read on 5 images")
    user.click("Make number 3 a cue")
    page(user)
    masks = user.session.marking.masks()
    assert (user.session.active_cue.name, len(masks)) == ("burnt-in text", 16)
    assert sum(mask.marked for mask in masks.values()) == 13


@pytest.mark.usefixtures("backbone")
def test_features_give_way_to_other_work_and_then_go_on(user, scene):
    worker, heard = Supervisor(user.window), []
    images = load_images(scene.images).take(range(10))
    urgent = Ticket(Guess("cue", ()), lambda _: heard.append("urgent"), heard.append)

    def begun(_text, _done):
        if not heard:
            heard.append("begun")
            worker.submit(urgent)

    job = PrepareFeatures(images, True)
    worker.submit(Ticket(job, heard.append, heard.append, begun, urgency="idle"))
    user.wait(lambda: len(heard) == 3)
    worker.stop()
    assert heard == ["begun", "urgent", True]
    assert PatchFeatures().missing([Sample(images, at) for at in range(10)]) == []
