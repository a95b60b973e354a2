import pytest
from audit_engine.gui.widgets.thumbnails import Thumbnails

from audit_engine import AuditResult, Settings
from audit_engine.data.decoding import decode
from audit_engine.data.mask_origin import Origin
from tests.gui.test_painting import CONTROL
from tests.gui.test_setup import pick
from tests.scenes import Reader, save_script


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
    user.sees("Model: ill")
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


def audited(user):
    before = user.session.runs.latest.folder
    user.click("Audit")
    user.click("Run the audit")
    user.wait(lambda: user.session.runs.latest.folder != before)
    user.click("Mark")
    return AuditResult.load(user.session.runs.latest.folder).cues[0]


def test_the_what_if_follows_a_stroke_and_repainting_under_it_is_recorded(marker, project, scene):
    marker.press("r")
    while not scene.has_cue[scene.names.index(marker.session.state.view.image)]:
        marker.press("d")
    mark_truly(marker, scene)
    marker.press("a")
    marker.sees("Without it: ill")
    marker.sees("It now says well.")
    plain = marker.canvas.grab().toImage()
    marker.click("Show where the model looks")
    marker.wait(lambda: marker.canvas.grab().toImage() != plain)
    assert kinds(project) == ["plain"]
    marker.press("g")
    assert kinds(project) == ["previewed"]
    marker.press("z", CONTROL)
    assert kinds(project) == ["plain"]


def test_a_guided_review_hides_the_model_allows_no_skipping_and_confirms(marker, project, scene):
    marker.press("r")
    for _ in range(14):
        mark_truly(marker, scene)
    cue = audited(marker)
    assert (cue.verdict, cue.confirmatory) == ("relies", False)

    marker.click("Guided review")
    marker.sees("opinion is hidden")
    marker.sees("Image 1 of 106")
    marker.press("d")
    marker.sees("takes each image in turn")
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
    pick(marker, "Every class", "well")
    marker.sees("60 images shown.")
    pick(marker, "Any answer", "Wrong")
    fooled = int((scene.has_cue & (scene.labels == 0)).sum())
    assert marker.visible(Thumbnails)[0].model().rowCount() == pytest.approx(fooled, abs=2)
    marker.click("Go through these")
    marker.sees("images chosen in Browse")
    marker.sees("Label: well")
    marker.sees("Model: ill")


def test_from_no_suspect_to_proposals_on_every_image(marker, project, scene):
    marker.click("Where should I look?")
    marker.click("Make suspect 1 a cue")
    for _ in range(6):
        marker.sees("Accept it, correct it")
        assert scene.has_cue[scene.names.index(marker.session.state.view.image)]
        assert marker.canvas.active
        marker.press("y")
    marker.click("Find more like this")
    marker.sees(f"Found in {scene.has_cue.sum() - 6} of 114 images.")
    marker.click("Close")
    marker.sees("Image 1 of 114")
    assert marker.canvas.active.proposed
    marker.press("n")
    marker.sees("Image 2 of 114")

    marker.click("Audit")
    marker.click("Run the audit")
    marker.sees("113 of its masks are proposals")
    cue = AuditResult.load(marker.session.runs.latest.folder).cues[1]
    assert (cue.verdict, cue.confirmatory, cue.suggested) == ("relies", False, True)
    marker.click("Mark")
    marker.from_menu("Masks", "Discard")
    marker.sees("113 proposals discarded.")
    assert kinds(project) == ["plain"] * 7
